import grimp


def test_no_module_imports_itself_by_way_of_others():
    """Imports inside a function, or only for the type checker, count too."""
    graph = grimp.build_graph("skillseam", cache_dir=None)
    circles = [
        " -> ".join((module, *graph.find_shortest_chain(imported, module)))
        for module in sorted(graph.modules)
        for imported in graph.find_modules_directly_imported_by(module) & graph.find_downstream_modules(module)
    ]
    assert circles == []
