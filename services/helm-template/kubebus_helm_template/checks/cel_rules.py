"""A program: reads rules and objects from the file that it is given, and prints the first that fails.

CEL runs apart from the worker, which could neither interrupt a runaway rule nor unload the library.
"""

import json
import resource
import sys
from pathlib import Path
from typing import Any

_MAX_BYTES = 2**30


def verdict(rules: list[dict[str, str]], objects: list[Any]) -> dict[str, Any]:
    """An object passes if any rule is true of it."""
    import cel

    programs = {}
    for rule in rules:
        try:
            programs[rule["name"], rule["rule"]] = cel.compile(rule["rule"])
        except ValueError as error:
            return {"invalid": f"the rule {rule['name']} does not parse: {str(error)[:300]}"}
    for index, each in enumerate(objects):
        context = cel.Context({"resource": each})
        cel.stdlib.add_stdlib_to_context(context)
        results = [(name, _result(program, context)) for (name, _), program in programs.items()]
        if all(result != "is true" for _, result in results):
            return {"index": index, "why": ", ".join(f"the rule {name} {result}" for name, result in results)}
    return {}


def _result(program: Any, context: Any) -> str:
    try:
        value = program.execute(context)
    except KeyError as error:
        return f"reads the missing field {error}"
    except Exception as error:  # its text could quote the object, which could be a Secret
        return f"cannot be evaluated ({type(error).__name__})"
    return f"is {str(value).lower()}" if isinstance(value, bool) else "gives neither true nor false"


if __name__ == "__main__":
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_BYTES, _MAX_BYTES))
    print(json.dumps(verdict(**json.loads(Path(sys.argv[1]).read_bytes()))))
