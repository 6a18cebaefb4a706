"""How long a local model takes to start, to read a prompt and to write.

python benchmarks/embedded_speed.py [--model local:default] [--rows 60]
"""

import argparse
import asyncio
import time

from skillseam.llm.embedded.service import EmbeddedService
from skillseam.protocol.model import Message, ModelRequest, Text, Usage
from skillseam.settings import EMBEDDED_MODEL, Settings


async def timed(service: EmbeddedService, model: str, text: str) -> tuple[float, float, Usage]:
    """The seconds to the first token, the seconds after it, and the counts of tokens."""
    start, first, usage = time.perf_counter(), 0.0, Usage(0, 0)
    async for chunk in service.stream(ModelRequest(model, [Message("user", text)])):
        if isinstance(chunk, Text):
            first = first or time.perf_counter()
        elif isinstance(chunk, Usage):
            usage = chunk
    return first - start, time.perf_counter() - first, usage


async def main(model: str, rows: int) -> None:
    service = EmbeddedService(Settings(model=model))
    table = "".join(f"Shop {row} sold {row * 37 % 101} lamps.\n" for row in range(rows))
    try:
        waited, _, _ = await timed(service, model, "Say hello.")
        print(f"start, to the first token: {waited:.1f} s")
        waited, writing, usage = await timed(service, model, f"{table}Describe these sales in three sentences.")
        print(f"reading: {usage.input_tokens / waited:.0f} tokens/s over {usage.input_tokens} tokens")
        print(f"writing: {(usage.output_tokens - 1) / writing:.1f} tokens/s over {usage.output_tokens} tokens")
        waited, _, _ = await timed(service, model, f"{table}How many lamps did shop 1 sell?")
        print(f"the same prefix again, to the first token: {waited:.1f} s")
    finally:
        await service.aclose()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=EMBEDDED_MODEL)
    parser.add_argument("--rows", type=int, default=60)
    arguments = parser.parse_args()
    asyncio.run(main(arguments.model, arguments.rows))
