"""Files of models on huggingface.co, through the cache that all its clients share."""

from pathlib import Path

from model_core.digests import digest
from model_core.errors import PersonaError


class MissingFile(PersonaError):
    """The model exists, and has no such file."""


def download(model: str, file: str, revision: str | None = None, sha256: str | None = None) -> Path:
    """A cached file that fails its checksum is fetched again, once."""
    for _ in range(2):
        path = _download(model, file, revision)
        if sha256 is None or digest(path) == sha256:
            return path
        for stored in (path.resolve(), path):  # the cache links each name to its content
            stored.unlink(missing_ok=True)
    raise PersonaError(
        f"{file} of {model} does not have the expected SHA-256, so it was not used. "
        "Check HF_ENDPOINT and any proxy, and repeat the command."
    )


def revision_of(downloaded: Path, file: str) -> str:
    """The commit that a file came from."""
    return downloaded.parents[file.count("/")].name


def _download(model: str, file: str, revision: str | None) -> Path:
    from huggingface_hub import errors, hf_hub_download  # slow to import, and seldom needed

    try:
        return Path(hf_hub_download(model, file, revision=revision))
    except errors.RemoteEntryNotFoundError:
        raise MissingFile(f"{model} has no {file}.") from None
    except (errors.HFValidationError, errors.RepositoryNotFoundError):
        raise PersonaError(
            f"{model} is neither a folder nor a model that you may read on huggingface.co. "
            "Check the name, and set HF_TOKEN for a gated or private model."
        ) from None
    except errors.LocalEntryNotFoundError as error:
        raise _unreachable(model, file, "there is no connection") from error
    except Exception as error:  # the client passes on its HTTP library's errors, which share no base
        raise _unreachable(model, file, f"{type(error).__name__}: {error}") from error


def _unreachable(model: str, file: str, cause: str) -> PersonaError:
    return PersonaError(
        f"{file} of {model} could not be downloaded from huggingface.co ({cause}). Check the connection and "
        "repeat the command. To work offline, copy ~/.cache/huggingface from a machine that has run it."
    )
