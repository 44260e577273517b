from hypothesis import given
from hypothesis import strategies as st

from kubebus_engine import Kind, Selector
from kubebus_watcher.index import Index, Inputs, Job, Query

KIND = Kind("v1", "ConfigMap")
KEYS = st.builds(KIND.key, st.sampled_from("ab"), st.sampled_from("xy"))
SELECTORS = st.sampled_from(["", "t=1", "t in (1,2)", "t!=1", "!t", "u,t=2"]).map(Selector.parse)
QUERIES = st.builds(Query, st.just(KIND.group_kind), st.sampled_from(["", "x", "y"]), SELECTORS)
LABELS = st.dictionaries(st.sampled_from("tu"), st.sampled_from("12"))
JOBS = st.builds(Job, st.sampled_from(["one", "two"]), KEYS)
REPORTS = st.none() | st.tuples(st.dictionaries(KEYS, st.just("1")), st.dictionaries(QUERIES, st.none(), max_size=3))


@given(st.lists(st.tuples(JOBS, REPORTS), max_size=12), KEYS, LABELS)
def test_the_index_finds_what_a_scan_of_every_report_would(history, key, labels):
    index, reports = Index(), {}
    for job, report in history:
        if report is None:
            index.remove(job)
            reports.pop(job, None)
        else:
            index.put(job, Inputs("pass", "fingerprint", "ready", *report, ()))
            reports[job] = report
    assert set(index.readers(key)) == {job for job, (objects, _) in reports.items() if key in objects}
    assert index.listers(key, labels) == {
        (job, query)
        for job, (_, lists) in reports.items()
        for query in lists
        if query.namespace in ("", key.namespace) and query.selector.matches(labels)
    }
    assert index.kinds[KIND.group_kind] == sum(bool(objects or lists) for objects, lists in reports.values())
