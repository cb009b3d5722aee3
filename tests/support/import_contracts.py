"""The contracts of `.importlinter` that import-linter does not bring."""

import ast
from importlib.util import find_spec
from pathlib import Path

from importlinter import Contract, ContractCheck, output


class _Listing(Contract):
    """Kept while `faults(graph)` yields nothing."""

    def check(self, graph, verbose):
        faults = sorted(set(self.faults(graph)))
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault, bold=False)


class AcyclicModules(_Listing):
    """Unlike `acyclic_siblings`, it sees a cycle through a package's own `__init__.py`."""

    def faults(self, graph):
        circles = {
            frozenset(graph.find_upstream_modules(module) & graph.find_downstream_modules(module))
            | {module}
            for module in graph.modules
        }
        for circle in circles:
            if len(circle) > 1:
                yield f"in a cycle: {', '.join(sorted(circle))}"


class NoPrivateNames(_Listing):
    """No root package imports a module or name of another that starts with an underscore."""

    def faults(self, graph):
        roots = self.session_options["root_packages"]
        for root in roots:
            others = set(roots) - {root}
            for file in Path(find_spec(root).origin).parent.rglob("*.py"):
                for line, name in _imported_names(file):
                    package, *parts = name.split(".")
                    if package in others and any(map(_is_private, parts)):
                        yield f"{file}:{line} imports {name}"


def _imported_names(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, each.name) for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((node.lineno, f"{node.module}.{each.name}") for each in node.names)


def _is_private(name):
    return name.startswith("_") and not name.endswith("__")
