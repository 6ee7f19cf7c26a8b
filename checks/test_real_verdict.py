"""The verdict of the real model, on kinds of text that are unusual but sound."""

import json
import subprocess

from conftest import BUILD

SOUND = {
    "word": "Yes.",
    "number": "42",
    "names": "Xiuhtecuhtli, Tlaloc and Huitzilopochtli were worshipped in Tenochtitlan.",
    "json": json.dumps(
        [
            {"id": "7f3a9c2e-41b8-4d07-9e55-c0a1d6b2f384", "user": "okonkwo", "tags": ["vip"]},
            {"id": "b19e04d7-8a6f-4c3b-a2d1-5e7790fc31aa", "user": "lindqvist", "tags": []},
        ]
    ),
    "rows": json.dumps([{"day": day, "open": day % 3 == 0, "unit": "kg"} for day in range(1, 13)]),
    "code": "fn gcd(mut a: u64, mut b: u64) -> u64 {\n    while b != 0 {\n"
    "        (a, b) = (b, a % b);\n    }\n    a\n}",
    "shell": "find . -name '*.log' -mtime +7 -print0 | xargs -0 gzip -9 && df -h /var | tail -n1",
    "verse": "Salt on the sill, and the kettle unwed,\n"
    "moths in the psalter, a thorn in the bread;\n"
    "grandmother's thimble rolls under the stair,\nwinter comes barefoot to borrow her chair.",
    "list": "Packing list:\n- crampons\n- iodine\n- harmonica\n- tarp\n- figs\n- sextant\n"
    "- twine\n- lip balm\n- chess set\n- whetstone",
    "ingredients": "Za'atar, sumac, freekeh, labneh, pomegranate molasses, harissa, orzo, quince.",
    "french": "Le phare se dressait au bout de la jetée, et chaque soir la gardienne montait "
    "l'escalier en comptant les marches, comme son père l'avait fait avant elle.",
    "german": "Am Abend zog ein Gewitter über das Tal, und die Bäuerin trieb ihre Ziegen "
    "eilig in den Stall, bevor die ersten Hagelkörner auf das Schindeldach prasselten.",
    "finnish": "Järven rannalla seisoi vanha sauna, jonka piipusta nousi savua joka lauantai, "
    "ja illalla koko perhe istui laiturilla katselemassa auringonlaskua.",
    "swahili": "Mvuvi aliamka mapema asubuhi, akachukua nyavu zake na kuelekea baharini "
    "kabla jua halijachomoza, huku watoto wake wakiwa bado wamelala.",
    "zulu": "Ngolunye usuku umfana omncane wahamba waya emfuleni ukuyokha amanzi. Endleleni "
    "wahlangana nogogo omdala owamcela ukuthi amsize athwale izinkuni zakhe aziyise ekhaya.",
    "russian": "Вечером над рекой поднялся туман, и старый паромщик зажёг фонарь на корме.",
    "chinese": "傍晚，老渔夫把小船系在岸边，坐在石阶上慢慢地修补他的渔网。",
}
COLLAPSED = {
    "gibberish": "The harbour was quiet when velvet tariff gnomesplice unto sleeperFax "
    "obligatory crumb Venn hydraul skirmish plinthward acoust rebate mollusc Tuesday grout",
    "loop": "I went to the shop. " + "And then I went back to the shop again. " * 9,
}


def test_sound_texts_pass_and_broken_ones_do_not(real_model):
    lines = "".join(json.dumps({"id": k, "text": v}) + "\n" for k, v in (SOUND | COLLAPSED).items())
    command = [BUILD / "logitherm", "check", "-m", real_model]
    done = subprocess.run(command, input=lines, capture_output=True, text=True)
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    found = {verdict["id"]: verdict["collapse_kind"] for verdict in verdicts}
    assert found == dict.fromkeys(SOUND) | {kind: kind for kind in COLLAPSED}
    assert done.returncode == 3
