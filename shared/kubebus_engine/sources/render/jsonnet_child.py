"""Run as a script by jsonnet.py. It prints a JSON list with the output of each file, and imports nothing of ours."""

import importlib
import json
import os
import sys
from pathlib import Path


def main(request_file: str) -> None:
    request = json.loads(Path(request_file).read_bytes())
    sys.path.append(request["module_folder"])
    jsonnet = importlib.import_module("_jsonnet")

    def load(importer_folder: str, name: str) -> tuple[str, bytes]:
        for folder in (importer_folder, *request["search"]):
            path = Path(os.path.realpath(Path(folder, name)))
            if path.is_relative_to(request["root"]) and path.is_file():
                return str(path), path.read_bytes()
        raise RuntimeError("there is no such file in the repository")

    outputs = []
    for file, text in request["files"].items():
        try:
            outputs.append(jsonnet.evaluate_snippet(file, text, import_callback=load, **request["variables"]))
        except (RuntimeError, ValueError) as error:
            sys.exit(str(error))
    print(json.dumps(outputs))


if __name__ == "__main__":
    main(sys.argv[1])
