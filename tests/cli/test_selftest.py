"""gst-npu selftest, on the engines that are here and on the stand-ins for boards' libraries."""

import getpass
import re
import socket
from pathlib import Path

import numpy as np
import pytest
import standins
from test_boards import libraries  # noqa: F401
from test_delegates import install  # noqa: F401
from test_engines import need  # noqa: F401


def verdicts(report):
    """Gives each check's verdict by its name, having compared them with the last line's counts."""
    found = {
        name: word for word, name in re.findall(r"^  (passed|skipped|FAILED) +(.*)", report, re.M)
    }
    counts = [list(found.values()).count(word) for word in ("passed", "skipped", "FAILED")]
    assert report.endswith("\n{} passed, {} skipped, {} failed\n".format(*counts))
    return found


def test_the_whole_report(npu, onnxruntime, root, monkeypatch):
    monkeypatch.setenv("STANDIN_DEVICES", "0")
    monkeypatch.setenv("NPU_REMOTE_TOKEN", "S3CRET")
    report = npu("selftest").stdout
    found = verdicts(report)
    for name in ("preprocess", "convert", "scan", "host", "memfd"):
        assert found[name] == "passed"
    assert found["onnxruntime cpu, with detector.onnx"] == "passed"
    assert found["hailo"] == found["rknn npu"] == "skipped"
    assert "no Hailo module" in report and "no installed model suits it" in report
    assert len(re.findall(r"\d us +[\d.]+ x C ", report)) > 10
    for private in ("S3CRET", root, Path.cwd(), socket.gethostname(), getpass.getuser()):
        assert not re.search(rf"(?<!\w){re.escape(str(private))}(?!\w)", report)


def test_a_folder_is_hidden_whole(npu, monkeypatch):
    monkeypatch.setenv("NPU_LIBRARY_PATH", f"{Path.cwd()}/.data/gst")
    report = npu("selftest", "--engine", "rknn").stdout
    assert "librknnrt.so is not in ..., .../gst-npu/lib" in report


@pytest.mark.parametrize(("engine", "file"), [("rknn", "m.rknn"), ("hailo", "m.hef")])
def test_a_compiled_detector_gets_the_whole_suite(npu, engine, file):
    report = npu("selftest", "--engine", engine, standins.write_detector(file)).stdout
    assert verdicts(report)[f"{engine} npu, with {file}"] == "passed"
    assert "8 tests of the conformance suite" in report


def test_any_other_model_is_compared_with_itself(npu):
    inputs = {"net/in": {"shape": (1, 8, 8, 3), "scale": 1}}
    outputs = {"net/nms": standins.nms_by_class({2: [(0, 0, 1, 1, 0.9)]})}
    report = npu(
        "selftest", standins.write_model("m.hef", {}, inputs, outputs), "--device=npu"
    ).stdout
    assert verdicts(report)["hailo npu, with m.hef"] == "passed"
    assert "none of the given models suits it" in report


@pytest.mark.parametrize(
    ("setting", "verdict", "message"),
    [
        ("STANDIN_FAULT=rknn_run:-3:0:99", "FAILED", "the NPU is not available"),
        ("STANDIN_FAULT=rknn_run:-2:20:1", "FAILED", "did not answer in time"),
        ("STANDIN_CHIP=3566", "skipped", "compiled for another chip"),
    ],
)
def test_only_a_failure_gives_status_1(npu, monkeypatch, setting, verdict, message):
    monkeypatch.setenv(*setting.split("="))
    model = standins.write_detector("m.rknn")
    report = npu("selftest", "--engine=rknn", model, status=int(verdict == "FAILED")).stdout
    assert verdicts(report)["rknn npu, with m.rknn"] == verdict
    assert message in report


def test_wrong_numbers_fail(npu):
    inputs = {"images": {"shape": (1, 64, 64, 3)}}
    outputs = {"output0": {"values": np.zeros((1, 7, 16))}}
    model = standins.write_model("m.rknn", {"chip": 3588}, inputs, outputs)
    assert "assertion failed" in npu("selftest", "--engine=rknn", model, status=1).stdout


def test_a_delegate_that_takes_nothing_of_our_model_is_skipped(npu, need, install):
    need("litert")
    install("libvx_delegate.so")
    words = ["selftest", "--engine=litert", "--device=vx"]
    assert verdicts(npu(*words).stdout)["litert vx, with detector.tflite"] == "passed"
    report = npu(*words, "--option=delegate.device=idle").stdout
    assert verdicts(report)["litert vx, with detector.tflite"] == "skipped"


def test_a_chosen_delegate_that_is_absent_says_how_to_get_it(npu, need):
    need("litert")
    report = npu("selftest", "--engine=litert", "--device=edgetpu").stdout
    assert (verdicts(report)["litert edgetpu"], "install a libedgetpu" in report) == (
        "skipped",
        True,
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.onnx"], "there is no file absent.onnx"),
        ([__file__], "is not a model that any engine reads"),
        (["--option=a=b"], "--option needs --engine"),
    ],
)
def test_wrong_usage(npu, words, message):
    assert message in npu("selftest", *words, status=2).stderr
