"""What the makers' libraries are given, and which of their devices are offered."""

import json
import os
import re
from pathlib import Path

import pytest
import scene
from test_engines import cells_on, libraries, manifest, need  # noqa: F401

SEARCH_PATH = os.environ.get("NPU_LIBRARY_PATH", "")


def find_library(pattern):
    found = [path for folder in SEARCH_PATH.split(":") for path in Path(folder).glob(pattern)]
    if not found:
        pytest.skip(f"needs {pattern} on NPU_LIBRARY_PATH")
    return found[0].absolute()


@pytest.fixture
def make_library(program):
    def make(path, source="int nothing;"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        program(
            "cc", "-shared", f"-Wl,-soname,{Path(path).name}", "-xc", "-", "-o", path, input=source
        )

    return make


@pytest.fixture
def devices(npu):
    """devices("litert", env) gives the descriptions by device, and the problems under "-"."""

    def list_them(engine, env):
        found = {"-": ""}
        for line in npu("devices", env=env).stdout.replace("\n ", " ").splitlines():
            if line.startswith(f"{engine} "):
                _, name, description = line.split(maxsplit=2)
                found[name] = found.get(name, "") + description
        return found

    return list_them


def test_each_engine_imports_only_the_public_interface(program, build_dir):
    modules = list(build_dir.glob("runtime/engines/libnpu-engine-*.so"))
    imports = program("nm", "--dynamic", "--undefined-only", *modules).stdout
    assert set(re.findall(r" npu_\w+@?(\S*)", imports)) == {"NPU_1"}


@pytest.mark.parametrize(
    ("engine", "key"),
    [
        ("onnxruntime", "config.session.optimized_model_filepath"),
        ("onnxruntime", "config.ep.context_file_path"),
        ("onnxruntime", "htp_performance_mode"),
        ("openvino", "CACHE_DIR"),
        ("litert", "xnnpack.weight_cache_file_path"),
        ("litert", "gpu_options.serialization_dir"),
        ("emulator", "backend.config.session.optimized_model_filepath"),
    ],
)
def test_an_option_that_is_not_listed_does_not_reach_the_maker(npu, need, build_dir, engine, key):
    need("onnxruntime" if engine == "emulator" else engine)
    model = build_dir / "tests/fixtures" / f"detector.{'tflite' if engine == 'litert' else 'onnx'}"
    model = {"path": str(model), "engine": engine, "options": {key: str(Path.cwd() / "written")}}
    Path("m.yaml").write_text(json.dumps({"model": model}))
    message = npu("bench", "m.yaml", "-n", 1, status=1).stderr
    assert f'has no option "{key.removeprefix("backend.")}"' in message
    assert not Path("written").exists()


def test_the_user_can_trust_an_option_in_a_manifest_but_not_in_a_pack(npu, cells_on):
    key = "config.session.optimized_model_filepath"
    env = os.environ | {"NPU_TRUSTED_OPTIONS": f"other,{key}"}
    path = cells_on("onnxruntime", options={key: "optimised.onnx"})
    assert key in npu("pack", path, "-o", "m.npk", env=env, status=1).stderr
    scene.assert_finds(json.loads(npu("run", path, "-i", "a.png", env=env).stdout))
    assert Path("optimised.onnx").exists()


# ONNX Runtime's providers, on a stand-in that is laid out as its wheel is


@pytest.fixture
def providers(program, make_library, root):
    real = find_library("libonnxruntime.so*")
    Path("site/onnxruntime/capi").mkdir(parents=True)
    source = root / "tests/engines/providers-stand-in.c"
    library = "site/onnxruntime/capi/libonnxruntime.so"
    program("cc", "-shared", "-fPIC", f'-DREAL="{real}"', source, "-o", library)
    driver = "int cuInit(int f) { return 0; } int cuDeviceGetCount(int *n) { *n = 1; return 0; }"
    make_library("driver/libcuda.so.1", driver)
    make_library("site/nvidia/cu99/lib/libcudart.so.99")
    loader_path = f"driver:{os.environ.get('LD_LIBRARY_PATH', '')}"
    return libraries("site/onnxruntime/capi") | {"LD_LIBRARY_PATH": loader_path}


def test_gpu_is_the_first_provider_that_loads(devices, providers, make_library):
    found = devices("onnxruntime", providers)
    assert "CUDAExecutionProvider" in found["gpu"]
    assert "tensorrt" not in found
    assert "libnvinfer.so.99" in found["-"]

    make_library("site/tensorrt_libs/libnvinfer.so.99")
    assert "TensorrtExecutionProvider" in devices("onnxruntime", providers)["gpu"]


def test_no_built_in_provider_is_dropped_in_silence(devices, providers):
    found = devices("onnxruntime", providers)
    assert "AcmeExecutionProvider" in found["acme"]
    assert "dnnl: ONNX Runtime: Unknown provider name" in found["-"]


def test_the_openvino_provider_gets_the_npu_and_may_not_leave_it(npu, devices, providers, cells_on):
    assert devices("onnxruntime", providers)["npu"].endswith(
        "OpenVINOExecutionProvider, on the NPU"
    )
    done = npu("check", cells_on("onnxruntime", device="openvino"), env=providers, status=1)
    assert "added OpenVINO with device_type=NPU" in done.stderr.split(" threads\n")[1]
    assert "cannot compile the model for the NPU" in done.stderr
    assert "its log says: Model compilation failed at OV NPU" in done.stderr


def test_xnnpacks_one_lane_has_the_threads_of_all(npu, providers, cells_on):
    cores = sorted(os.sched_getaffinity(0))[:2]
    options = {"cores": ",".join(map(str, cores))}

    def count_threads(**model):
        done = npu("check", cells_on("onnxruntime", **model), env=providers, status=1)
        return re.search(r"(\d+) threads", done.stderr)[1]

    in_one_lane = count_threads(device="acme", options=options | {"core-mode": "global"})
    assert count_threads(device="xnnpack", options=options) == in_one_lane


def test_qnn_may_not_have_a_backend_that_only_writes_files(npu, cells_on):
    path = cells_on("onnxruntime", options={"backend_type": "saver"})
    assert "backend_type" in npu("check", path, status=1).stderr


# OpenVINO's library


def test_a_system_openvino_of_any_release_is_found(devices):
    real = find_library("libopenvino_c.so*")
    Path("system").mkdir()
    for library in real.parent.glob("lib*"):
        name = "libopenvino_c.so.2999" if library == real else library.name
        Path("system", name).symlink_to(library)
    loader_path = f"{Path('system').absolute()}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    assert "cpu" in devices("openvino", libraries() | {"LD_LIBRARY_PATH": loader_path})


def test_the_providers_copy_of_openvino_does_not_shadow_a_whole_one(devices, make_library):
    find_library("libopenvino_c.so*")
    make_library("capi/libopenvino_c.so")
    make_library("capi/libonnxruntime_providers_openvino.so")
    assert "cpu" in devices("openvino", libraries("capi", SEARCH_PATH))


# LiteRT's vendors


def test_a_vendor_gets_only_its_own_compiler(devices, make_library):
    Path("wheel").mkdir()
    Path("wheel/libLiteRt.so").symlink_to(find_library("libLiteRt.so"))
    make_library("wheel/vendors/a/compiler/libLiteRtCompilerPlugin_acme_npu.so")
    make_library("wheel/vendors/a/dispatch/libLiteRtDispatch_AcmeNpu.so")
    make_library("wheel/vendors/b/dispatch/libLiteRtDispatch_Bolt.so")
    for vendor in ("Cog", "Dyn"):
        make_library(f"mixed/libLiteRtDispatch_{vendor}.so")
    found = devices("litert", libraries("wheel", "mixed"))
    assert found["npu"].endswith("libLiteRtDispatch_AcmeNpu.so")
    assert found["acmenpu"].endswith("libLiteRtDispatch_AcmeNpu.so, with its compiler")
    assert found["bolt"].endswith("libLiteRtDispatch_Bolt.so")
    assert "cog" not in found
    assert "mixed has several vendors' libraries" in found["-"]


def test_literts_log_is_in_the_error_and_nowhere_else(npu, cells_on, make_library):
    make_library("libLiteRtDispatch_Acme.so")
    make_library("libLiteRtCompilerPlugin_Acme.so")
    env = libraries(".", SEARCH_PATH)
    message = npu("check", cells_on("litert", device="acme"), env=env, status=1).stderr
    assert "its log says: " in message
    assert not re.search("^(INFO|WARNING|ERROR)", message, re.M)


# The real libraries, with no hardware. "./dev check" puts them in build/devices.


@pytest.fixture
def real(build_dir):
    """real("webgpu") gives the environment for that folder's libraries, on lavapipe."""

    def get(name):
        folder = build_dir / "devices" / name
        if not folder.exists():
            pytest.skip(f"needs {folder}, which ./dev check gets")
        drivers = ":".join(map(str, folder.parent.glob("lavapipe/share/vulkan/icd.d/*.json")))
        if name != "openvino" and not drivers:
            pytest.skip("needs lavapipe, which ./dev check gets where there is micromamba")
        software = {"VK_DRIVER_FILES": drivers, "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}
        return libraries(folder, SEARCH_PATH) | software

    return get


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "arguments"),
    [
        ("openvino", "onnxruntime --device openvino"),
        ("webgpu", "onnxruntime --device webgpu"),
        ("lavapipe", "litert --device software-gpu --extension tflite"),
    ],
)
def test_conformance(program, build_dir, real, folder, arguments):
    suite = build_dir / "tests/npu-conformance", "--models", build_dir / "tests/fixtures"
    assert "\nok 10 " in program(*suite, *arguments.split(), env=real(folder)).stdout


@pytest.mark.slow
def test_a_rasteriser_is_not_called_a_gpu(npu, real, cells_on):
    env = real("lavapipe")
    message = npu("check", cells_on("litert", device="gpu"), env=env, status=1).stderr
    assert "present: cpu, software-gpu" in message
    done = npu("run", "-q", cells_on("litert", device="software-gpu"), "-i", "a.png", env=env)
    scene.assert_finds(json.loads(done.stdout))
    assert "INFO" not in done.stderr


@pytest.mark.slow
def test_two_models_share_webgpu(launch, real, cells_on):
    branches = []
    for name in ("detector.onnx", "detector-batch.onnx"):
        Path(cells_on("onnxruntime", name, device="webgpu")).rename(f"{name}.yaml")
        branches.append(
            "videotestsrc pattern=red num-buffers=200 ! video/x-raw,width=64,height=64 ! "
            f"npuinfer manifest={name}.yaml ! npujson ! filesink location={name}.json"
        )
    launch(" ".join(branches), env=real("webgpu"))
    for path in Path().glob("*.onnx.json"):
        lines = scene.parse_lines(path.read_text())
        assert [len(line["detections"]) for line in lines] == [16] * 200
