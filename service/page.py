"""The playground's files."""

from pathlib import Path

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse

FOLDER = Path(__file__).parent / "playground"
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
FILES = {file.name: file for file in FOLDER.iterdir() if file.suffix in TYPES}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def add_routes(app: FastAPI) -> None:
    @app.get("/playground/{name}", include_in_schema=False)
    async def file(name: str) -> FileResponse:
        if name not in FILES:
            raise HTTPException(404)
        return FileResponse(FILES[name], media_type=TYPES[FILES[name].suffix], headers=HEADERS)

    @app.get("/", include_in_schema=False)
    async def index() -> FileResponse:
        return await file("index.html")
