#!/usr/bin/env python3
"""Usage: version_script.py VERSION HEADER...

Prints a linker version script. What the headers declare keeps one version for ever. Whatever else a
library exports is tied to VERSION, so parts of two releases refuse to load together.
"""

import re
import sys
from pathlib import Path

version, *headers = sys.argv[1:]
text = "".join(Path(header).read_text(encoding="utf-8") for header in headers)
names = set(re.findall(r"^NPU_API [^(;]*\b(npu_\w+)\(", text, re.M))
names.discard("npu_engine_get")  # which each engine defines

print("NPU_1 {\n  global:")
print("".join(f"    {name};\n" for name in sorted(names)), end="")
print(f"}};\nNPU_PRIVATE_{version} {{\n  global: npu_*;\n}};")
