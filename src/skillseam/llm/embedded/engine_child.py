"""The child process that runs llama.cpp's server."""

import threading

from skillseam.llm.embedded.child import Report, run_as_child
from skillseam.protocol.shape import JsonObject

# The server notices a cancel only between batches of the prompt, and on a CPU larger ones gain little.
BATCH_TOKENS = 128
PROMPT_CACHE_MIB = 1024
LOG_ERRORS_ONLY = 1


def serve(order: JsonObject, report: Report) -> None:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = order["path"]
    params.n_ctx = order["context_tokens"]
    params.n_batch = params.n_ubatch = BATCH_TOKENS
    params.n_parallel = 1
    params.cache_prompt = True
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [order["key"]]
    params.ui = params.endpoint_slots = params.warmup = params.fit_params = False
    params.verbosity = order.get("v", LOG_ERRORS_ONLY)
    server = xllamacpp.Server(params)
    report({"address": server.listening_address})
    threading.Event().wait()


if __name__ == "__main__":
    run_as_child(serve)
