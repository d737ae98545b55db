"""Compiles the overload search into its cache. Run this module to do so ahead of time."""

from filelock import FileLock

from solvers.exact.local_search.compilation import DONE, cache_folder


def compile_now() -> None:
    """Fill the cache, or wait for the process that is filling it."""
    done = cache_folder() / DONE
    if done.exists():
        return
    with FileLock(cache_folder() / "lock"):
        if not done.exists():
            from solvers.exact.local_search import jit, rounds  # noqa: F401

            jit.compile_all()
            done.touch()


def load_now() -> None:
    """Compile the search if need be, and load it, so that no solve has to."""
    compile_now()
    from solvers.exact.local_search import jit, rounds

    jit.load(rounds.load, rounds.share_out, rounds.search)


if __name__ == "__main__":
    compile_now()
