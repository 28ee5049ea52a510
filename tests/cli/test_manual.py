"""Runs what README.md and docs/ show, each page in order and in a folder of its own."""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path

import manual
import manual_files
import pytest

# What a fragment of C may take for granted. One that uses none of the second group is also run.
C_START = """
#include <npu/gst.h>
#include <npu/model.h>
#include <npu/pack.h>
GError *error;
GstBuffer *buffer;
guint8 pixels[224 * 224 * 3 * sizeof(float)], scores[1000 * sizeof(float)];
"""
C_FROM_THE_APPLICATION = """
NpuModel *model, *launched_model;
sima_ev_tensor_desc prompt, token, prompt_logits, logits, *inputs, *outputs;
guint n_prompt, n_inputs, n_outputs;
NpuJobFunc on_done;
gpointer frame;
GDestroyNotify free_frame;
"""
C_MAIN = """
int main(void) {{
  gst_init(NULL, NULL);
  buffer = gst_buffer_new();
  {{
{0}
  }}
  g_assert_no_error(error);
  return 0;
}}
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory, onnxruntime, npu, launch, root, build_dir):
    folder = tmp_path_factory.mktemp("manual")
    with contextlib.chdir(folder):
        manual_files.write_files(npu, launch, root, build_dir.resolve())
    return folder


@pytest.fixture
def shell(files, program, build_dir, display):
    shutil.copytree(files, ".", symlinks=True, dirs_exist_ok=True)
    env = os.environ | {
        "HOME": str(Path.cwd()),
        "PKG_CONFIG_PATH": f"{build_dir}/meson-uninstalled",
        "LD_LIBRARY_PATH": f"{build_dir}:{build_dir}/gst",
    }
    return lambda text: program("bash", "-euo", "pipefail", "-c", text, env=env, input="")


def whole_manifest(text):
    """Puts a fragment where its page says that it goes."""
    board = Path("board.yaml")
    if text.startswith("  - id: infer\n"):
        return board.read_text().replace("  - id: infer\n", text)
    if text.startswith("preprocess:") and "type: yolov8" in text:
        board.write_text(board.read_text() + text)
        return board.read_text()
    if not re.search(r"^(model|stages):", text, re.M):
        text += f"model: {{path: {'yolov8n' if 'type: yolov8' in text else 'model'}.onnx}}\n"
    return text if re.search(r"^version:", text, re.M) else f"version: 1\n{text}"


def try_yaml(shell, text):
    if re.search(r"^cameras:", text, re.M):
        Path("street.secret").write_text("me:secret")
        Path("site.yaml" if "street:" in text else "other-site.yaml").write_text(text)
        shell("for site in *site.yaml; do gst-npu check $site; done")
        return
    if text.startswith("lines:"):
        Path("zones.yaml").write_text(text)
        shell("gst-launch-1.0 videotestsrc num-buffers=1 ! npuzones config=zones.yaml ! fakesink")
        return
    if text.startswith("- "):
        text = re.sub(r"(?m)^(?=.)", "  ", text)
    Path("block.yaml").write_text(whole_manifest(text))
    shell("gst-npu check block.yaml")


def try_c(shell, text):
    build = "cc -Wall -Werror -Wno-unused block.c -o block $(pkg-config --cflags --libs npu-gst)"
    if "main(" not in text:
        includes = "".join(re.findall(r"(?m)^#include .*\n", text))
        text = includes + C_START + C_MAIN.format(re.sub(r"(?m)^#include .*\n", "", text))
    Path("block.c").write_text(text)
    if "undeclared" in shell(f"LC_ALL=C {build} || true").stderr:
        Path("block.c").write_text(text.replace(C_START, C_START + C_FROM_THE_APPLICATION))
        shell(build)
    else:
        shell(f"[ -e block ] || {build}; ./block; rm block")


def try_python(shell, text):
    """The system's Python is the one that has GObject's bindings."""
    Path("block.py").write_text(text)
    shell("/usr/bin/python3 block.py")


TRIALS = {
    "sh": lambda shell, text: shell(text),
    "yaml": try_yaml,
    "c": try_c,
    "python": try_python,
    "json": lambda shell, text: json.loads(text),
    "text": lambda shell, text: None,
}


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_page(page, shell):
    faults = []
    for block in manual.read_blocks(page):
        try:
            assert block.kind in TRIALS, f"its kind is none of {', '.join(TRIALS)}"
            if block.kind != "text" and (text := manual.runnable_text(block)):
                TRIALS[block.kind](shell, text)
        except AssertionError as fault:
            faults.append(f"{block.place}\n{block.text}{fault}")
    assert not faults, "\n\n".join(faults)


def test_every_excuse_is_needed():
    blocks = [block for page in manual.PAGES for block in manual.read_blocks(page)]
    used = [manual.excuses(part) for block in blocks for part in manual.parts(block)]
    assert set().union(*used) == set(manual.NOT_RUN)


@pytest.mark.parametrize(
    "block",
    [
        "    gst-npu check yolox.yaml\n    gst-npu check absent.yaml | cat\n",
        "```yaml\ndecode: {typ: yolox}\n```\n",
        "```c\nnpu_model_new(1);\n```\n",
        "```\ngst-npu check yolox.yaml\n```\n",
    ],
)
def test_a_wrong_block_fails(block, shell):
    Path("page.md").write_text(f"# A page\n\n{block}")
    with pytest.raises(AssertionError, match=r"page\.md:3"):
        test_page(Path("page.md"), shell)
