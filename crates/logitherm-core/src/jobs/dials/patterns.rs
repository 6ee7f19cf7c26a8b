//! What a model is shown before it is asked about a word. A small model follows a pattern far
//! better than an instruction, so every question is the next entry of a list.

pub const KEY_WORDS: &str = "Request: Write a slogan about bark.
Key word: bark

Request: Give a short toast inspired by the word Chip
Key word: Chip

Request: Suggest a name for a club that meets on a bridge.
Key word: bridge

Request: ";
pub const DICTIONARY: &str = "A dictionary of words with many unrelated senses.

bark (sound): the noise that a dog makes
bark (botany): the outer layer of a tree
bark (verb): to shout an order

chip (cooking): a slice of fried potato
chip (computing): a tiny electronic circuit
chip (games): a counter used in gambling

";
pub const ENCYCLOPEDIA: &str = "Disambiguation pages of an encyclopedia.

Bridge may refer to:
Bridge (structure): a road over a river
Bridge (cards): a card game with tricks and trumps
Bridge (dentistry): a row of false teeth

Java may refer to:
Java (geography): an island of Indonesia
Java (drink): slang for coffee
Java (bird): a breed of chicken

";
/// Each list starts from one of these, so that they do not all start with the commonest sense.
pub const DICTIONARY_FIELDS: [&str; 6] =
    ["noun", "verb", "slang", "science", "engineering", "medicine"];
pub const ENCYCLOPEDIA_FIELDS: [&str; 6] =
    ["game", "computing", "nature", "music", "mythology", "sport"];
pub const CLUES: &str = "Crossword clues.

the outer layer of a tree: bark
an island of Indonesia: Java
to lower the head quickly: duck
";
pub const TOPICS: [&str; 28] = [
    "animals",
    "plants",
    "food",
    "games",
    "sports",
    "music",
    "art",
    "computers",
    "science",
    "space",
    "machines",
    "tools",
    "health",
    "places",
    "religion",
    "money",
    "law",
    "people",
    "clothing",
    "travel",
    "time",
    "water",
    "language",
    "war",
    "buildings",
    "feelings",
    "movement",
    "materials",
];
pub const TOPIC_EXAMPLES: &str =
    "a slice of fried potato\nTopic: food\n\nto lower the head quickly\nTopic: movement\n\n";
