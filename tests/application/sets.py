"""ApplicationSets, with the annotations that each generated Application must have. Argo CD is held to them too."""

from tests.application.manifests import application_set, secret

FILES = {
    "apps/Web_UI/a.yaml": "",
    "apps/api/config.json": '{"team": {"name": "core"}, "size": 2}',
    "apps/old/config.json": '[{"team": {"name": "x"}, "size": 0}, {"team": {"name": "y"}, "size": 1}]',
    "apps/.hidden/a.yaml": "",
    "apps/api/deep/a.yaml": "",
    "numbers.yaml": "{account: 123456789012, million: 1000000, half: 0.5, few: 3, on: yes, none: null}",
}
URL = "https://git.example.com/shop.git"  # of the generated Applications
AS_GO = "1.23456789012e+11 1e+06 0.5 3"
GO = {"goTemplate": True}


def cluster_secrets(home):
    return [
        secret("cluster", env, home, {"env": env}, name=name, server=f"https://127.0.0.1:{port}", config={})
        for name, env, port in (("EU_1", "prod", 1), ("us", "test", 2))
    ]


def cases(url, home):
    """Each name has a set, and the `it` annotation of each of its Applications."""

    def git(**fields):
        return {"git": {"repoURL": url, "revision": "HEAD"} | fields}

    def elements(*given):
        return {"list": {"elements": list(given)}}

    folders = git(directories=[{"path": "apps/*"}, {"path": "apps/old", "exclude": True}])
    configs = git(files=[{"path": "apps/**/config.json"}])
    prod = {"clusters": {"selector": {"matchLabels": {"env": "prod"}}, "values": {"at": "{{name}}!"}}}
    chosen = elements({"n": "a", "url": "https://a"}, {"n": "b", "url": "https://b"})
    chosen |= {"selector": {"matchExpressions": [{"key": "url", "operator": "In", "values": ["https://b"]}]}}
    dependent = {"matrix": {"generators": [elements({"n": "api"}), git(files=[{"path": "apps/{{.n}}/config.json"}])]}}
    sizes = [elements({"n": "a", "size": "s"}, {"n": "b", "size": "s"}), elements({"n": "b", "size": "l"}, {"n": "c"})]
    slugs = (
        '{{ slugify 12 "Fix: the Very long name" }} {{ slugify 12 false "Fix: the Very long" }} {{ normalize "A_b" }}'
    )
    numbers = git(files=[{"path": "numbers.yaml"}])
    nowhere = {"clusters": {"flatList": True, "selector": {"matchLabels": {"env": "none"}}}}
    one_level, any_level = (dict.fromkeys(each.split(), "x") for each in ("web-ui api old", "web-ui hidden deep"))
    table = {
        "flat": (
            [elements({"n": "a", "values": {"v": "1"}})],
            "{{ n }}",
            "{{values.v}} {{nope}}",
            {},
            {"a": "1 {{nope}}"},
        ),
        "lenient": (
            [elements({"n": "a"})],
            "{{.n}}",
            '{{ .nope | default "d" }} {{ .nope }}',
            GO,
            {"a": "d <no value>"},
        ),
        "slugs": ([elements({"n": "a"})], "{{.n}}", slugs, GO, {"a": "fix-the-very fix-the-ver a-b"}),
        "chosen": ([chosen], "{{n}}", "{{url}}", {}, {"b": "https://b"}),
        "all": (
            [{"clusters": {}}],
            "{{nameNormalized}}",
            "{{name}}",
            {},
            {"eu-1": "EU_1", "us": "us", "in-cluster": "in-cluster"},
        ),
        "prod": ([prod], "{{nameNormalized}}", "{{values.at}} {{metadata.labels.env}}", {}, {"eu-1": "EU_1! prod"}),
        "folders": (
            [folders],
            "{{path.basenameNormalized}}",
            "{{path}} {{path[0]}}",
            {},
            {"web-ui": "apps/Web_UI apps", "api": "apps/api apps"},
        ),
        "files": (
            [configs],
            "{{team.name}}",
            "{{size}} {{path.filename}}",
            {},
            {"core": "2 config.json", "x": "0 config.json", "y": "1 config.json"},
        ),
        "matrix": (
            [dependent],
            "{{.team.name}}",
            "{{.n}} {{.size}} {{index .path.segments 1}}",
            GO,
            {"core": "api 2 api"},
        ),
        "merge": (
            [{"merge": {"mergeKeys": ["n"], "generators": sizes}}],
            "{{.n}}",
            "{{.size}}",
            GO,
            {"a": "s", "b": "l"},
        ),
        "flat-numbers": (
            [numbers],
            "a",
            "{{account}} {{million}} {{half}} {{few}} {{true}}",
            {},
            {"a": f"{AS_GO} true"},
        ),
        "numbers": (
            [numbers],
            "a",
            "{{.account}} {{.million}} {{.half}} {{.few}} {{kindOf .few}} {{eq .few 3.0}} {{int .account}}",
            GO,
            {"a": f"{AS_GO} float64 true 123456789012"},
        ),
        "no-label": (
            [{"clusters": {"selector": prod["clusters"]["selector"]}}],
            "a",
            '[{{index .metadata.labels "nope"}}]',
            GO,
            {"a": "[]"},
        ),
        "zero-label": (
            [{"clusters": {"selector": prod["clusters"]["selector"]}}],
            "a",
            "[{{.metadata.labels.nope}}] {{.metadata.labels.env}} {{.nope}}",
            GO | {"goTemplateOptions": ["missingkey=zero"]},
            {"a": "[] prod <no value>"},
        ),
        "no-cluster": ([nowhere], "a", "{{len .clusters}}", GO, {"a": "0"}),
        "two-stars": ([git(directories=[{"path": "apps/**"}])], "{{path.basenameNormalized}}", "x", {}, one_level),
        "star-in-files": ([git(files=[{"path": "apps/*/a.yaml"}])], "{{path.basenameNormalized}}", "x", {}, any_level),
        "first-wins": (
            [
                {
                    "matrix": {
                        "generators": [
                            elements({"n": "a", "v": "", "m": {"x": 1}}),
                            elements({"v": "2", "m": {"y": 2}}),
                        ]
                    }
                }
            ],
            "{{.n}}",
            "[{{.v}}] {{toJson .m}}",
            GO,
            {"a": '[] {"x":1,"y":2}'},
        ),
        "patched": (
            [elements({"n": "a"})],
            "{{.n}}",
            "old",
            GO | {"templatePatch": "metadata: {annotations: {it: {{ .n }}!}}"},
            {"a": "a!"},
        ),
    }
    return {
        name: (
            application_set(name, generators, f"{name}-{suffix}", notes={"it": text}, home=home, **more),
            {f"{name}-{each}": value for each, value in expected.items()},
        )
        for name, (generators, suffix, text, more, expected) in table.items()
    }
