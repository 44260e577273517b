"""The `kubebus` command with one more metric, `bench_renders_total`: the renders that no cache has answered."""

from typing import Any

from prometheus_client import Counter

from kubebus.main import main
from kubebus_engine.sources.renderer import Renderer

if __name__ == "__main__":
    renders, run = Counter("bench_renders", "Renders of one source."), Renderer._run

    async def counted(*arguments: Any, **options: Any) -> Any:
        renders.inc()
        return await run(*arguments, **options)

    Renderer._run = counted
    main()
