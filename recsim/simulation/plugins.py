"""Lookup and labelling of plug-ins: recommenders, policies and audiences."""

import ast
import importlib
import inspect
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from recsim.simulation.audiences import Obedient, Selective
from recsim.simulation.blend import Blend
from recsim.simulation.factorization import EASE, PureSVD
from recsim.simulation.mmr import MMR
from recsim.simulation.policies import ARL, EpsilonGreedy, Proportional, TopL, Trending
from recsim.simulation.ranker import LinearRanker
from recsim.simulation.recommenders import Diffusion, ItemCF, Popularity, RP3beta, UserCF

type Plugins = Iterable[Any] | Mapping[str, Any] | Callable[..., Any] | None

BUILTIN_TYPES: Mapping[str, tuple[type, ...]] = frozendict(
    recommender=(Diffusion, UserCF, ItemCF, Popularity, RP3beta, EASE, PureSVD, LinearRanker),
    policy=(ARL, TopL, Proportional, Trending, Blend, MMR, EpsilonGreedy),
    audience=(Obedient, Selective),
)
START_TIME = time.time()  # when recsim was imported
_module_load_times: dict[str, float] = {}


def is_builtin(plugin: object) -> bool:
    """Return whether `plugin` is an instance of a built-in type. A subclass is a user's code, and does not count."""
    return any(type(plugin) in types for types in BUILTIN_TYPES.values())


def is_same_plugin(first: object, second: object) -> bool:
    """Compare plug-ins without a user's `__eq__`, which raises in a dataclass that has an array field."""
    return first is second or ((is_builtin(first) or inspect.ismethod(first)) and first == second)


def get_label(plugin: Any) -> str:
    """Return `ARL(n=300)` for a built-in, and otherwise only the name, because arguments may be private."""
    if isinstance(plugin, partial):
        return get_label(plugin.func)
    return repr(plugin) if is_builtin(plugin) else getattr(plugin, "__name__", type(plugin).__name__)


def label_plugins(role: str, plugins: Any) -> dict[str, Callable[..., Any]]:
    """Resolve a mapping, a list or a single plug-in to {label: plug-in}. Equal names are numbered: `f`, `f (2)`."""
    if isinstance(plugins, Mapping):
        return {label: resolve_plugin(role, plugin) for label, plugin in plugins.items()}
    by_label: dict[str, Callable[..., Any]] = {}
    for specification in [plugins] if callable(plugins) or isinstance(plugins, str) else plugins:
        plugin = resolve_plugin(role, specification)
        label, number = get_label(plugin), 1
        while not is_same_plugin(by_label.setdefault(label, plugin), plugin):
            number += 1
            label = f"{get_label(plugin)} ({number})"
    return by_label


def resolve_plugin(role: str, plugin: Any) -> Callable[..., Any]:
    """Return the plug-in for a callable, or for a string such as `ARL(300)`, `ItemCF` or `module:function`."""
    types = {builtin_type.__name__: builtin_type for builtin_type in BUILTIN_TYPES[role]}
    if isinstance(plugin, str) and ":" in plugin:
        plugin = _import_plugin(role, plugin.strip())
    elif isinstance(plugin, str) and plugin.partition("(")[0].strip() in types:
        plugin = _parse_builtin(role, plugin.strip(), types)
    if plugin in types.values():
        raise ValueError(f"{role} must be an instance: write {plugin.__name__}(), not {plugin.__name__}")
    if not callable(plugin) or (is_builtin(plugin) and type(plugin) not in types.values()):
        raise ValueError(f"{role} must be a function, 'module:function' or one of {', '.join(types)}; got {plugin!r}")
    return plugin


def _parse_builtin(role: str, text: str, types: dict[str, type]) -> Any:
    """Construct the built-in that `text` calls. Its arguments are parsed as literals, and never evaluated."""
    try:
        call: Any = ast.parse(text if "(" in text else f"{text}()", mode="eval").body
        keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return types[call.func.id](*map(ast.literal_eval, call.args), **keywords)
    except (AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(f"{role} {text!r}: {error}") from None


def _import_plugin(role: str, text: str) -> Any:
    """Import `module:function` from Python's path or the working directory. Reload the module if it was edited."""
    module_name, _, function_name = text.partition(":")
    module_name = module_name.removesuffix(".py")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        importlib.invalidate_caches()
        was_imported, module = module_name in sys.modules, importlib.import_module(module_name)
        if file := getattr(module, "__file__", None):
            modified_time = Path(file).stat().st_mtime
            if was_imported and modified_time > _module_load_times.get(module_name, START_TIME):
                importlib.reload(module)
            _module_load_times[module_name] = max(modified_time, START_TIME)
        return getattr(module, function_name)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        message = f"{role} {text!r} could not be imported from Python's path or the working directory: {error}"
        raise ValueError(message) from error
