"""A million film ratings. A sample is a user's four ids, a film's three fields and a rating."""

from __future__ import annotations

import dataclasses
import functools
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ... import bugs
from . import common
from ._archives import Reader, lines

__all__ = [
    *("age_table", "get_movie_title_dict", "max_job_id", "max_movie_id", "max_user_id"),
    *("movie_categories", "movie_info", "test", "train", "user_info"),
]

URL = "https://dataset.bj.bcebos.com/movielens%2Fml-1m.zip"
MD5 = "c4d9eecfca2ab87c1945afe126590906"
age_table = [1, 18, 25, 35, 45, 50, 56]


@dataclasses.dataclass
class MovieInfo:
    """A film's id, genres and title."""

    index: int
    categories: list[str]
    title: str

    def value(self) -> list[Any]:
        """Its id, its genres' ids and its title's word ids."""
        genres, words = movie_categories(), get_movie_title_dict()
        title = [words[word] for word in self.title.lower().split()]
        return [self.index, [genres[genre] for genre in self.categories], title]


class UserInfo:
    """A user's id, sex, index in `age_table`, and job."""

    def __init__(self, index: Any, gender: str, age: Any, job_id: Any) -> None:
        self.index, self.is_male, self.job_id = int(index), gender == "M", int(job_id)
        self.age = age_table.index(int(age))

    def value(self) -> list[int]:
        """Its four ids."""
        return [self.index, int(not self.is_male), self.age, self.job_id]


class _Tables(NamedTuple):
    archive: str
    movies: dict[int, MovieInfo]
    users: dict[int, UserInfo]
    genres: dict[str, int]
    words: dict[str, int]


def _records(archive: str, table: str) -> Iterator[list[str]]:
    with zipfile.ZipFile(archive) as opened:
        data = opened.read(f"ml-1m/{table}.dat")
    return (line.decode("latin-1").strip().split("::") for line in lines(data))


def _numbered(names: Iterable[str]) -> dict[str, int]:
    # Paddle numbers them in a set's order, which changes from run to run.
    return {name: index for index, name in enumerate(sorted(set(names)))}


@functools.cache
def _tables() -> _Tables:
    archive = common.download(URL, "movielens", MD5)
    movies = {
        int(index): MovieInfo(int(index), genres.split("|"), title.rpartition("(")[0])
        for index, title, genres in _records(archive, "movies")
    }
    users = {int(fields[0]): UserInfo(*fields[:4]) for fields in _records(archive, "users")}
    genres = _numbered(genre for movie in movies.values() for genre in movie.categories)
    words = _numbered(word for movie in movies.values() for word in movie.title.lower().split())
    return _Tables(archive, movies, users, genres, words)


def _reader(is_test: bool, rand_seed: int, test_ratio: float) -> Reader:
    def reader() -> Iterator[Any]:
        archive, movies, users, *_ = _tables()
        random: Any = np.random if bugs.met("movielens_seeds_numpy") else np.random.RandomState()
        random.seed(rand_seed)
        for user, movie, stars, _time in _records(archive, "ratings"):
            if (random.random() < test_ratio) == is_test:
                rating = float(stars) * 2 - 5
                yield [*users[int(user)].value(), *movies[int(movie)].value(), [rating]]

    return reader


def train(*, rand_seed: int = 0, test_ratio: float = 0.1) -> Reader:
    """A reader of MovieLens's training ratings."""
    return _reader(False, rand_seed, test_ratio)


def test(*, rand_seed: int = 0, test_ratio: float = 0.1) -> Reader:
    """A reader of MovieLens's test ratings."""
    return _reader(True, rand_seed, test_ratio)


def get_movie_title_dict() -> dict[str, int]:
    """An id for each word in the films' titles."""
    return _tables().words


def movie_categories() -> dict[str, int]:
    """An id for each film genre."""
    return _tables().genres


def movie_info() -> dict[int, MovieInfo]:
    """The films, by id."""
    return _tables().movies


def user_info() -> dict[int, UserInfo]:
    """The users who rated films, by id."""
    return _tables().users


def max_movie_id() -> int:
    """The largest film id."""
    return max(movie_info())


def max_user_id() -> int:
    """The largest user id."""
    return max(user_info())


def max_job_id() -> int:
    """The largest id of a user's job."""
    return max(user.job_id for user in user_info().values())


def fetch() -> None:
    """Download the data set."""
    common.download(URL, "movielens", MD5)
