"""Pickling of users' plug-ins: to copy them for a run, and to hash them for its cache key."""

import functools
import hashlib
import inspect
import io
import os
import pickle
import types
import warnings
from collections.abc import Callable
from typing import Any

import cloudpickle

from recsim.data.network import Network

_CACHE_WRAPPER_TYPE = type(functools.cache(len))


class _CopyPickler(cloudpickle.Pickler):
    """A cloudpickle whose output, when loaded, shares no notebook-defined class or cached function with the input."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _CACHE_WRAPPER_TYPE):  # pickle would store only its name
            return _wrap_with_cache, (value.__wrapped__, value.cache_parameters())
        reduction = self.reduce_value(value)
        if isinstance(value, type) and reduction is not NotImplemented and len(reduction) > 2:
            # Given its tracking id, cloudpickle would load the class by overwriting the original's attributes.
            constructor, (*arguments, _tracking_id, extra), *state = reduction
            return constructor, (*arguments, None, extra), *state
        return reduction

    def reduce_value(self, value: Any) -> Any:
        return super().reducer_override(value)


class _HashPickler(_CopyPickler):
    """A pickler whose output is equal in every process, and changes with any code or value that it reaches."""

    def reduce_value(self, value: Any) -> Any:
        is_code = isinstance(value, types.FunctionType | types.ModuleType | type)
        module = inspect.getmodule(value) if is_code else None
        file = getattr(module, "__file__", None)
        if module is None or file is None or module.__name__.startswith("recsim."):
            return super().reduce_value(value)
        is_installed = "site-packages" in file or file.startswith(os.path.dirname(os.__file__))
        if value is module or is_installed:
            if value is not module and super().reduce_value(value) is not NotImplemented:  # such as a closure
                return super().reduce_value(value)
            return tuple, ((module.__name__, getattr(value, "__qualname__", ""), os.stat(file).st_mtime_ns),)
        # An importable function or class would be stored by name, which hides edits.
        if isinstance(value, type):
            return cloudpickle.cloudpickle._dynamic_class_reduce(value)
        return self._dynamic_function_reduce(value)

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # pickle's back-references to strings depend on interning
            return value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset) and all(type(element) is str for element in value):
            return sorted(value)  # their iteration order differs by process
        if isinstance(value, types.CodeType):  # a notebook cell's file name differs by process
            return value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable
        if isinstance(value, Network):
            return value.fingerprint, None if value.times is None else (str(value.times.dtype), value.times.tobytes())
        return None


def _wrap_with_cache(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**parameters)(function)


def hash_value(value: Any) -> str:
    """Return the SHA-256 of `value`, including the code of any function or class in it. Raise if it is unpicklable."""
    buffer = io.BytesIO()
    _HashPickler(buffer).dump(value)
    return hashlib.sha256(buffer.getvalue()).hexdigest()


def make_isolated_task[T](task: Callable[[], T]) -> Callable[[], T]:
    """Return a function that calls a fresh copy of `task`, so that no state of a plug-in outlives the call."""
    buffer = io.BytesIO()
    try:
        _CopyPickler(buffer).dump(task)
    except (pickle.PicklingError, TypeError, ValueError) as error:
        warnings.warn(f"a plug-in cannot be pickled ({error}), so all runs share one instance", stacklevel=2)
        return task
    return functools.partial(_call_pickled, buffer.getvalue())


def _call_pickled(pickled_task: bytes) -> Any:
    return pickle.loads(pickled_task)()
