from pydantic import Field

from kubebus_runtime.process.settings import CommaList, ServiceSettings


class WatcherSettings(ServiceSettings):
    watch_namespaces: CommaList = Field((), description="Watch namespaced kinds only in these namespaces.")
    sweep_seconds: float = Field(1800, gt=0, description="How often every root gets a pass, as a safety net.")
