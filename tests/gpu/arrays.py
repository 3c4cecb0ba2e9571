"""mpi4py on the arrays of CuPy or PyTorch, as its argument says. It needs a GPU and two ranks."""
import importlib
import sys
from typing import Any

MPI: Any = importlib.import_module("mpi4py.MPI")
arrays: Any = importlib.import_module(sys.argv[1])
PLACE = {"device": "cuda"} if sys.argv[1] == "torch" else {}


def ramp(length: int, factor: int) -> Any:
    """An array of multiples of `factor`, which the GPU has finished writing."""
    array = arrays.arange(length, dtype=arrays.float64, **PLACE) * factor
    float(array.sum())
    return array


def main() -> None:
    assert "Dunlin" in MPI.Get_library_version()
    world = MPI.COMM_WORLD
    other = 1 - world.rank
    for length in (1, 1000, 100_000, 20_000_000):
        own, result = ramp(length, world.rank + 1), ramp(length, 0)
        world.Sendrecv(own, other, recvbuf=result, source=other)
        assert bool((result == ramp(length, other + 1)).all())
        world.Allreduce(own, result)
        assert bool((result == ramp(length, 3)).all())
        world.Bcast(own, root=1)
        assert bool((own == ramp(length, 2)).all())
        window = MPI.Win.Create(result, comm=world)
        window.Fence()
        window.Put(own, other)
        window.Fence()
        window.Free()
        assert bool((result == own).all())


main()
