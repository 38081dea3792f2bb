"""Writes the made-up TensorRT-LLM logs in examples/scratch. Run: python -m examples.make_scratch"""

import random
from datetime import datetime, timedelta
from pathlib import Path

from tests.samples.trtllm import Bench

SCRATCH = Path(__file__).parent / "scratch"
MADE_UP = "MADE-UP EXAMPLE: no benchmark was run, and these figures describe no real system.\n"
NIGHTS, UPGRADE_NIGHT, CRASH_NIGHT = 20, 14, 6
GPU = "Made-up GPU"


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(MADE_UP + text)


def main() -> None:
    noise = random.Random(7)
    for night in range(NIGHTS):
        ended = datetime(2026, 6, 1, 2, 15) + timedelta(days=night, seconds=noise.randrange(600))
        upgraded = night >= UPGRADE_NIGHT
        same = {"version": "0.21.0" if upgraded else "0.20.0", "ended": ended, "streaming": True, "gpu": GPU}
        folder = SCRATCH / "nightly" / f"{ended:%Y-%m-%d}"
        # The upgrade slows the chat benchmark by 12%, and leaves the other as it was.
        chat = Bench(51 * (1.12 if upgraded else 1) * noise.gauss(1, 0.006), tp=1, **same)
        write(folder / "chat.txt", chat.crash() if night == CRASH_NIGHT else chat.log(noise=0))
        long_prompts = {"model": "made-up/Example-70B", "isl": 4096, "osl": 256, "concurrency": 15.8, "tp": 4}
        write(folder / "summarise.txt", Bench(420 * noise.gauss(1, 0.008), **long_prompts, **same).log(noise=0))
    for tp in (1, 2):
        for concurrency in (1, 8, 32, 128):
            step_ms = (6 + 0.29 * concurrency) / (1.7 if tp == 2 else 1) * noise.gauss(1, 0.006)
            point = Bench(
                seconds=128 * step_ms / concurrency,
                concurrency=concurrency * 0.99,
                tp=tp,
                version="0.21.0",
                streaming=True,
                gpu=GPU,
                ended=datetime(2026, 6, 20, 12 + tp) + timedelta(seconds=concurrency * 20),
            )
            write(SCRATCH / "sweep" / f"tp{tp}_c{concurrency}.txt", point.log(noise=0))


if __name__ == "__main__":
    main()
