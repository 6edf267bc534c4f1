"""Two adjustments to the interpreter that make the server start sooner and pause less."""

import functools
import gc
import importlib

import attrs


def import_protocol_types() -> None:
    """Generating lsprotocol's 550 classes is half of start-up. It is a third less with no `repr` or slots."""
    define = attrs.define
    attrs.define = functools.partial(define, repr=False, slots=False)
    try:
        importlib.import_module("lsprotocol.types")
    finally:
        attrs.define = define


def collect_in_small_steps() -> None:
    """For when the imports are over. A collection stops the event loop, so each must have little to see."""
    gc.freeze()
    gc.set_threshold(10_000, 1, 2000)
