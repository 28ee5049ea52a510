"""What the plugin promises: its elements with their pads and properties."""

from collections.abc import Iterator
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GObject, Gst


def values(spec: Any) -> Iterator[str]:
    """Each bound is a line, so that a range may widen."""
    default = spec.default_value
    if isinstance(default, GObject.GEnum):
        for number, value in spec.enum_class.__enum_values__.items():
            yield f"takes {value.value_nick} as {number}"
        default = default.value_nick
    if hasattr(spec, "minimum"):
        yield f"from {spec.minimum:.10g}"
        yield f"to {spec.maximum:.10g}"
    if spec.flags & GObject.ParamFlags.WRITABLE:
        yield "is writable"
        yield (
            f"defaults to {default:.6g}" if isinstance(default, float) else f"defaults to {default}"
        )
    if spec.flags & Gst.PARAM_MUTABLE_PLAYING:
        yield "changes while playing"


def describe() -> Iterator[str]:
    Gst.init(None)
    for factory in Gst.Registry.get().get_feature_list_by_plugin("npu"):
        name = factory.get_name()
        for pad in factory.get_static_pad_templates():
            yield f"{name} pad {pad.name_template} is {pad.presence.value_nick}"
            for caps in pad.get_caps().to_string().split("; "):
                yield f"{name} pad {pad.name_template} takes {caps}"
        element = factory.create()
        if element.find_property("stats"):
            stats = element.get_property("stats")
            for field in map(stats.nth_field_name, range(stats.n_fields())):
                yield f"{name} stats has {field}: {stats.get_field_type(field).name}"
        for spec in element.list_properties():
            if spec.owner_type.name.startswith("GstNpu"):
                yield f"{name} {spec.name} is {spec.value_type.name}"
                yield from (f"{name} {spec.name} {fact}" for fact in values(spec))


def still_holds(recorded: str, present: str) -> bool:
    """Whether the second line promises all that the first does."""
    for word in " from ", " to ", " takes ":
        (subject, found, old), (other, _, new) = recorded.partition(word), present.partition(word)
        if not found or subject != other or subject.endswith("defaults"):
            continue
        if word == " from ":
            return float(new) <= float(old)
        if word == " to ":
            return float(new) >= float(old)
        if " pad " in subject:
            return bool(Gst.Caps.from_string(old).is_subset(Gst.Caps.from_string(new)))
    return False
