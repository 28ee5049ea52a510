"""What the public headers and the libraries promise, read from the compiler's own description."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

# Only the library makes these, and never in an array, so they may grow.
GROWING = re.compile(r"NpuDevice|NpuEngineConfig|NpuEngineRequest|NpuPack\w+")
PAYLOAD_SIZE = re.compile(r"size (SimaPlugin\w+StagePayload): (\d+)")
PUBLIC = re.compile(r"_?(Npu|Sima|sima_|NPU_|SIMA_)")


def output_of(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, check=True, stdout=subprocess.PIPE, text=True).stdout


def attribute(entry: Any, name: str) -> Any:
    found = entry.attributes.get(f"DW_AT_{name}")
    value = found.value if found else None
    return value.decode() if isinstance(value, bytes) else value


def type_of(entry: Any) -> Any:
    return entry.get_DIE_from_attribute("DW_AT_type") if attribute(entry, "type") else None


def spell(entry: Any) -> str:
    """A type, with each modifier after what it modifies."""
    if entry is None:
        return "void"
    if attribute(entry, "name"):
        return str(attribute(entry, "name"))
    inner = spell(type_of(entry))
    parts = list(entry.iter_children())
    match entry.tag:
        case "DW_TAG_pointer_type":
            return inner + "*"
        case "DW_TAG_const_type":
            return inner + " const"
        case "DW_TAG_array_type":
            return inner + "".join(f"[{attribute(part, 'upper_bound') + 1}]" for part in parts)
        case "DW_TAG_subroutine_type":
            return f"{inner}({', '.join(spell(type_of(part)) for part in parts)})"
    return str(entry.tag.split("_")[2])


def fields(name: str, record: Any, start: int = 0) -> Iterator[str]:
    for member in record.iter_children():
        path = f"{name}.{attribute(member, 'name')}"
        offset = start + (attribute(member, "data_member_location") or 0)
        if spell(type_of(member)) in ("union", "structure"):
            yield from fields(path, type_of(member), offset)
        elif ".reserved" not in path:
            yield f"field {path} at {offset}: {spell(type_of(member))}"


def definition(name: str, entry: Any) -> Iterator[str]:
    if entry.tag == "DW_TAG_enumeration_type":
        yield f"enum {name}"
    elif entry.tag != "DW_TAG_structure_type":
        yield f"typedef {name}: {spell(entry)}"
    else:
        yield f"struct {name}"
        yield from fields(name, entry)
        if attribute(entry, "byte_size") and not GROWING.fullmatch(name):
            yield f"size {name}: {attribute(entry, 'byte_size')}"


def declarations(entries: Iterator[Any]) -> Iterator[str]:
    for entry in entries:
        name = attribute(entry, "name") or ""
        if entry.tag == "DW_TAG_variable" and name.startswith("address_of_"):
            yield f"function {name.removeprefix('address_of_')}: {spell(type_of(type_of(entry)))}"
        elif entry.tag == "DW_TAG_enumerator" and PUBLIC.match(name):
            yield f"value {name}: {attribute(entry, 'const_value')}"
        elif entry.tag == "DW_TAG_typedef" and name.endswith("_autoptr") and PUBLIC.match(name):
            yield f"autoptr {name.removesuffix('_autoptr')}"
        elif entry.tag == "DW_TAG_typedef" and PUBLIC.match(name) and "autoptr" not in name:
            yield from definition(name, type_of(entry))


def describe(root: Path, build: Path) -> Iterator[str]:
    for library in build / "libnpu.so", build / "gst/libnpu-gst.so":
        soname = re.findall(r"SONAME +(\S+)", output_of("objdump", "-p", library))[0]
        for symbol in re.findall(r" T (\w+@@NPU_\d+)$", output_of("nm", "-D", library), re.M):
            yield f"symbol {symbol} in {soname}"

    headers = sorted(root.glob("include/npu/*.h"))
    yield from (f"header npu/{header.name}" for header in headers)
    flags = output_of("pkg-config", "--cflags", "gstreamer-1.0").split()
    compiler = ["cc", f"-I{root}/include", *flags, "-x", "c", "-"]
    source = "".join(f"#include <npu/{header.name}>\n" for header in headers)
    for macro in output_of(*compiler, "-E", "-dM", text=source).splitlines():
        if PUBLIC.match(macro.removeprefix("#define ")):
            yield macro.replace("#define", "macro", 1)

    text = "".join(header.read_text() for header in headers)
    for name in re.findall(r"^NPU_API [^(;]*\b(npu_\w+)\(", text, re.M):
        source += f"__typeof__({name}) *address_of_{name};\n"
    with tempfile.NamedTemporaryFile() as file:
        options = ["-g", "-fno-eliminate-unused-debug-types", "-shared", "-o", file.name]
        output_of(*compiler, *options, text=source)
        with Path(file.name).open("rb") as built:
            yield from declarations(next(ELFFile(built).get_dwarf_info().iter_CUs()).iter_DIEs())


def still_holds(recorded: str, present: str) -> bool:
    """A stage's payload may grow into the bytes that its row reserves. The row's size is fixed."""
    then, now = (PAYLOAD_SIZE.fullmatch(line) for line in (recorded, present))
    return bool(then and now and then[1] == now[1] and int(then[2]) <= int(now[2]))
