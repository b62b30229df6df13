#!/usr/bin/env python3
"""Write the kernel files as a C table, so that the library needs no files at run time."""

import sys
from pathlib import Path


def main() -> None:
    output, *sources = map(Path, sys.argv[1:])
    lines = ['#include "backend/opencl/opencl.h"', "const hm_cl_source hm_cl_sources[] = {"]
    for source in sources:
        text = f'#line 1 "{source.name}"\n'.encode() + source.read_bytes()
        lines.append(f'{{"{source.name}", (const char[]){{{",".join(map(str, text))},0}}}},')
    output.write_text("\n".join([*lines, "{0}};\n"]))


if __name__ == "__main__":
    main()
