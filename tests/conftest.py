import pytest

from mnist_nb.cli.main import main
from mnist_nb.data import load
from mnist_nb.data.dataset import Digits
from mnist_nb.preprocessing import save_csv


@pytest.fixture(scope="session")
def mnist():
    return load("mnist")


@pytest.fixture(scope="session")
def digits(mnist):
    return mnist.test[:40]


@pytest.fixture(scope="session")
def train(mnist):
    return mnist.train[:1500]


@pytest.fixture(scope="session")
def held_out(mnist):
    return mnist.test[:600]


@pytest.fixture(scope="session")
def competition(mnist, train, tmp_path_factory):
    """A small directory like the competition's. Its test images are the first 500 of MNIST's."""
    directory = tmp_path_factory.mktemp("digit-recognizer")
    save_csv(train, directory / "train.csv")
    save_csv(Digits(mnist.test.images[:500]), directory / "test.csv")
    (directory / "sample_submission.csv").write_text("ImageId,Label\n1,0\n")
    return directory


@pytest.fixture
def cli(capsys):
    """Call the command in this process, and check its exit status."""

    def call_main(*arguments, status=0):
        actual_status, output = main(list(map(str, arguments))), capsys.readouterr()
        assert actual_status == status, output
        return output

    return call_main
