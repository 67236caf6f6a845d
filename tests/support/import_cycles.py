"""An import-linter contract, used in pyproject.toml, that forbids import cycles between files.

The built-in `acyclic_siblings` contract is stricter than we want: it also forbids two packages to use each other's
files.
"""

import graphlib
import itertools

from importlinter import Contract, ContractCheck, output


def find_cycles(graph):
    """Cycles as lists of modules, each of which imports the next. Removing all of them leaves none."""
    imports = {module: graph.find_modules_directly_imported_by(module) for module in sorted(graph.modules)}
    cycles = []
    while True:
        try:
            graphlib.TopologicalSorter({module: sorted(imported) for module, imported in imports.items()}).prepare()
        except graphlib.CycleError as error:
            cycles.append(cycle := error.args[1][::-1])
            imports[cycle[0]] = imports[cycle[0]] - {cycle[1]}
        else:
            return cycles


class NoImportCycles(Contract):
    """Imports inside functions and under `TYPE_CHECKING` count like any other."""

    def check(self, graph, verbose):
        cycles = [
            [
                (importer, graph.get_import_details(importer=importer, imported=imported)[0])
                for importer, imported in pairs
            ]
            for pairs in map(itertools.pairwise, find_cycles(graph))
        ]
        return ContractCheck(kept=not cycles, metadata={"cycles": cycles})

    def render_broken_contract(self, check):
        for cycle in check.metadata["cycles"]:
            for importer, details in cycle:
                output.print_error(f"{importer} -> {details['imported']} (l.{details['line_number']})", bold=False)
            output.new_line()
