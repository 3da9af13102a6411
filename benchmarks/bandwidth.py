"""How fast the cores can read weights of a given size again and again, as decoder steps do.

python -m benchmarks.bandwidth MEGABYTES...
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from model_core.options import usable_cores

READ = 4e9  # bytes for each measurement


def gigabytes_a_second(size, threads):
    parts, passes = [np.ones(size // threads, np.uint8) for _ in range(threads)], int(READ / size)
    with ThreadPoolExecutor(threads) as pool:
        began = time.perf_counter()
        list(pool.map(lambda part: [part.max() for _ in range(passes)], parts))
    return passes * size / (time.perf_counter() - began) / 1e9


if __name__ == "__main__":
    for megabytes in sys.argv[1:]:
        for threads in sorted({1, usable_cores()}):
            rate = gigabytes_a_second(int(float(megabytes) * 1e6), threads)
            print(f"{megabytes} MB, {threads} threads: {rate:.0f} GB/s")
