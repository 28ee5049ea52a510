"""SiMa packs for tests: a writer of small ones, and an oracle that runs a pack's host stages one
by one in numpy. Between stages the oracle holds only bytes."""

import itertools
import json
import math
from pathlib import Path

import numpy as np

TYPES = {"int8": "<i1", "int16": "<i2", "int32": "<i4", "bfloat16": "<u2", "float32": "<f4"}
ROUNDINGS = {
    "TONEAREST": np.rint,
    "RT_EVEN": np.rint,
    "TOZERO": np.trunc,
    "RT_ZERO": np.trunc,
    "TOPOSITIVEINFINITY": np.ceil,
    "RT_POSITVE_INFINITY": np.ceil,
    "TONEGATIVEINFINITY": np.floor,
    "RT_NEGATIVE_INFINITY": np.floor,
}


def width(dtype):
    return np.dtype(TYPES[dtype]).itemsize


def up16(count):
    return -(-count // 16) * 16


def place_bytes(shape, params):
    """Where each byte of a dense frame lies among its tiles, and how many bytes those take."""
    frame = (1,) * (5 - len(shape)) + tuple(shape)
    if len(shape) == 4:
        frame = (shape[0], 1, *shape[1:])
    tile = ([1, 1, 1] + params["slice_shape"])[-4:]
    e = width(params["frame_type"])
    places = np.empty((*frame, e), np.int64)
    end = 0
    starts = [range(0, frame[axis], tile[axis - 1]) for axis in (4, 1, 2, 3)]
    for n, c0, d0, y0, x0 in itertools.product(range(frame[0]), *starts):
        part = places[n, d0:, y0:, x0:, c0:][: tile[0], : tile[1], : tile[2], : tile[3]]
        pixels, channels = math.prod(part.shape[:3]), part.shape[3]
        stored = up16(channels) if params["align_c16"] else channels
        p, c, b = np.ogrid[:pixels, :channels, :e]
        if params["cblock"]:
            offsets = ((c // 16 * pixels + p) * e + b) * 16 + c % 16
        else:
            offsets = (p * e + b) * stored + c
        part[...] = end + offsets.reshape(part.shape)
        end += up16(pixels * stored * e)
    return places.ravel(), end


def quantize(params, data):
    multipliers, zero_points = np.array(params["channel_params"]).T
    dtype = TYPES[params["output_data_type"]]
    values = data.view("<f4").reshape(params["input_shapes"][0]) * multipliers.astype("<f4")
    codes = ROUNDINGS[params["rounding"]](values).astype("f8") + zero_points
    return np.clip(codes, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def dequantize(params, data):
    multipliers, zero_points = np.array(params["channel_params"]).T
    codes = data.view(TYPES[params["input_data_type"]]).reshape(params["input_shapes"][0])
    return (codes - zero_points).astype("<f4") * (np.float32(1) / multipliers.astype("<f4"))


def cast(params, data):
    if params["out_dtype"] == "bfloat16":
        bits = data.view("<u4")
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2")
    if params.get("in_dtype", "bfloat16") == "bfloat16":
        return data.view("<u2").astype("<u4") << 16
    return data.view(TYPES[params["in_dtype"]]).astype("<f4")


def tessellate(params, data):
    places, size = place_bytes(params["input_shapes"][0], params)
    tiles = np.zeros(size, np.uint8)
    tiles[places] = data
    return tiles


def cut(params, data):
    window = tuple(map(slice, params["begin"], params["end"]))
    return data.reshape(*params["input_shapes"][0], -1)[window]


KERNELS = {
    "quantization_transform": quantize,
    "dequantization_transform": dequantize,
    "cast_transform": cast,
    "cast": cast,
    "batch_flatten_transform": lambda _, data: data,
    "tessellation_transform": tessellate,
    "detessellation_transform": lambda p, data: data[place_bytes(p["frame_shape"], p)[0]],
    "slice_transform": cut,
    "reshape_transform": lambda _, data: data,
}


def split(data, nodes):
    return np.split(data, np.cumsum([node["size"] for node in nodes])[:-1])


def run(pack, inputs, dump):
    """The accelerator's input for `inputs`, and the model's outputs if it then gives `dump`."""
    names = [node["name"] for node in pack["input_nodes"]]
    nodes = dict(zip(names, split(inputs, pack["input_nodes"]), strict=True))
    unread = []
    for stage in sorted(pack["plugins"], key=lambda stage: stage["sequence"]):
        given = [nodes[node["name"]] for node in stage["input_nodes"]]
        kernel = stage["config_params"].get("kernel")
        if stage["processor"] == "MLA":
            fed, made = np.concatenate(given), split(dump, stage["output_nodes"])
        elif kernel in ("pack_transform", "unpack_transform", "pass_through"):
            made = split(np.concatenate(given), stage["output_nodes"])
        else:
            made = [KERNELS[kernel](stage["config_params"]["params"], given[0])]
        read = [node["name"] for node in stage["input_nodes"]]
        unread = [name for name in unread if name not in read and kernel != "pass_through"]
        for node, array in zip(stage["output_nodes"], made, strict=True):
            nodes[node["name"]] = np.frombuffer(array.tobytes(), np.uint8)
            assert nodes[node["name"]].size == node["size"]
            unread.append(node["name"])
    return fed, np.concatenate([nodes[name] for name in unread])


class Pack:
    """Each method adds a stage, and gives the node or the nodes that it writes."""

    def __init__(self):
        self.json = {"name": "small", "model_sdk_version": "2.1.0", "input_nodes": []}
        self.json["plugins"] = []

    def write(self, path="small_mpk.json"):
        Path(path).write_text(json.dumps(self.json, indent=1))
        return path

    def input(self, name, shape):
        self.json["input_nodes"].append({"name": name, "size": 4 * math.prod(shape)})
        return {"name": name, "size": 4 * math.prod(shape), "shape": shape, "type": "float32"}

    def stage(self, kernel, inputs, sizes, processor="EV74", **params):
        sequence = len(self.json["plugins"]) + 1
        name = f"{kernel}_{sequence}"
        outputs = [{"name": f"{name}_{i}", "size": size} for i, size in enumerate(sizes)]
        config = {"kernel": kernel, "params": params} if processor == "EV74" else {}
        self.json["plugins"].append(
            {
                "name": name,
                "sequence": sequence,
                "processor": processor,
                "config_params": config,
                "input_nodes": [{"name": node["name"], "size": node["size"]} for node in inputs],
                "output_nodes": outputs,
            }
        )
        return [dict(node) for node in outputs]

    def transform(self, kind, node, shape, dtype, size=None, **params):
        params |= {"input_shapes": [node.get("shape", [1, node["size"]])], "output_shapes": [shape]}
        size = size or math.prod(shape) * width(dtype)
        (made,) = self.stage(f"{kind}_transform", [node], [size], **params)
        return made | {"shape": shape, "type": dtype}

    def quantize(self, node, pairs, dtype="int8", rounding="TONEAREST"):
        params = {"channel_params": pairs, "num_bits": 8 * width(dtype), "rounding": rounding}
        params["output_data_type"] = dtype
        return self.transform("quantization", node, node["shape"], dtype, **params)

    def dequantize(self, node, pairs):
        params = {"channel_params": pairs, "input_data_type": node["type"]}
        return self.transform("dequantization", node, node["shape"], "float32", **params)

    def cast(self, node, dtype):
        params = {"in_dtype": node["type"], "out_dtype": dtype}
        return self.transform("cast", node, node["shape"], dtype, **params)

    def tessellate(self, node, tile, form="compact"):
        params = tiles(node["type"], tile, form)
        size = place_bytes(node["shape"], params)[1]
        return self.transform("tessellation", node, [1, size], node["type"], size, **params)

    def detessellate(self, node, shape, dtype, tile, form="blocked"):
        params = tiles(dtype, tile, form) | {"frame_shape": shape}
        return self.transform("detessellation", node, shape, dtype, **params)

    def slice(self, node, begin, end):
        shape = [last - first for first, last in zip(begin, end, strict=True)]
        return self.transform("slice", node, shape, node["type"], begin=begin, end=end)

    def reshape(self, node, shape):
        return self.transform("reshape", node, shape, node["type"], newshape=shape)

    def pack(self, *nodes):
        return self.stage("pack_transform", nodes, [sum(node["size"] for node in nodes)])[0]

    def unpack(self, node, sizes):
        return self.stage("unpack_transform", [node], sizes)

    def device(self, inputs, sizes):
        return self.stage("MLA", inputs, sizes, "MLA")

    def dense_device(self, inputs, *tensors):
        """An accelerator whose outputs are the dense (shape, type) pairs."""
        nodes = self.device(inputs, [math.prod(shape) * width(dtype) for shape, dtype in tensors])
        return [n | {"shape": s, "type": t} for n, (s, t) in zip(nodes, tensors, strict=True)]

    def outputs(self, *nodes):
        self.stage("pass_through", nodes, [node["size"] for node in nodes])


def tiles(dtype, tile, form):
    flags = {"align_c16": form != "compact", "cblock": form == "blocked"}
    return {"slice_shape": tile, "frame_type": dtype, **flags}


def tiled_size(shape, dtype, tile, form="blocked"):
    return place_bytes(shape, tiles(dtype, tile, form))[1]
