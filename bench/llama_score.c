// llama.cpp reading a text with logits at every position, which scoring needs and its own
// benchmarks skip. Prints tokens a second.   usage: llama_score MODEL.gguf TOKENS THREADS
#include <stdio.h>
#include <stdlib.h>

#include "llama.h"

int main(int count, char **words) {
    if (count != 4) return 2;
    int tokens = atoi(words[2]);
    struct llama_model *model = llama_model_load_from_file(words[1], llama_model_default_params());
    if (!model) return 1;
    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = settings.n_batch = tokens;
    settings.n_threads = settings.n_threads_batch = atoi(words[3]);
    struct llama_context *context = llama_init_from_model(model, settings);
    struct llama_batch batch = llama_batch_init(tokens, 0, 1);
    batch.n_tokens = tokens;
    for (int at = 0; at < tokens; at++) {
        batch.token[at] = 100 + at;
        batch.pos[at] = at;
        batch.n_seq_id[at] = 1;
        batch.seq_id[at][0] = 0;
        batch.logits[at] = 1;
    }
    // The first round warms it up.
    double rate = 0;
    for (int round = 0; round < 2; round++) {
        llama_memory_clear(llama_get_memory(context), true);
        int64_t start = llama_time_us();
        if (llama_decode(context, batch)) return 1;
        llama_synchronize(context);
        rate = 1e6 * tokens / (llama_time_us() - start);
    }
    printf("%f\n", rate);
}
