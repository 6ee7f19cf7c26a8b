#!/usr/bin/env python3
"""How near a sweep comes to the ideal rate, against a server that only waits."""

import argparse
import asyncio
import json
import math
import subprocess
import tempfile

from harness import BUILD


async def measure(latency: float, concurrency: int, requests: int, tokens: int) -> float:
    top = [{"token": f" w{rank}", "logprob": math.log(0.3 * 0.65**rank)} for rank in range(20)]
    logprobs = {"content": [{**top[1], "top_logprobs": top}] * tokens}
    choice = {"message": {"content": " w1" * tokens}, "logprobs": logprobs, "finish_reason": "stop"}
    body = json.dumps({"choices": [choice]}).encode()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while await reader.readline():
            length = 0
            while line := (await reader.readline()).strip():
                length = int(line[15:]) if line.startswith(b"content-length:") else length
            await reader.readexactly(length)
            await asyncio.sleep(latency)
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    with tempfile.TemporaryDirectory() as folder:
        flags = (
            f"--limit 1 -t 1.2 -n {requests} --batch {concurrency} -m m --logprobs before --json"
        )
        url = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        command = [str(BUILD / "logitherm"), "sweep", "--server", url, *flags.split()]
        printed = await asyncio.to_thread(subprocess.check_output, command, cwd=folder)
    return math.ceil(requests / concurrency) * latency / float(json.loads(printed)["seconds"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--requests", type=int, default=1280)
    parser.add_argument(
        "--tokens", type=int, default=20, help="in each reply, with 20 alternatives"
    )
    share = asyncio.run(measure(**vars(parser.parse_args())))
    print(f"{share:.1%} of the ideal rate")
