c = get_config()  # type: ignore[name-defined]  # noqa: F821

# Everyone shares the host's loopback, where a kernel's ports would be open to classmates.
c.KernelManager.transport = "ipc"
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
