"""JupyterHub's server for one person."""

from blocklab.exchange import skip_slow_import

if __name__ == "__main__":
    skip_slow_import()
    from jupyterhub.singleuser import main

    main()
