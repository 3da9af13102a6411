import asyncio

import httpx
from fastapi import Depends, FastAPI, Header, HTTPException

from model_core.request import Request, parse_request
from service.errors import json_response
from service.routing import Post


def test_a_post_route_runs_fastapis_dependencies_and_parses_its_body_once():
    parsed, given = [], []

    def parse(body):
        parsed.append(parse_request(body))
        return parsed[-1]

    async def endpoint(request: Request):
        given.append(request)
        return json_response(b"{}")

    async def needs_ticket(ticket: str = Header("")):
        if not ticket:
            raise HTTPException(402)

    async def status(**headers):
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://localhost"
        ) as client:
            return (await client.post("/echo", content='{"post": "Hi"}', headers=headers)).status_code

    app = FastAPI(dependencies=[Depends(needs_ticket)])
    Post("/echo", endpoint, parse, 60, lambda: 1).add_to(app)
    assert asyncio.run(status()) == 402
    assert asyncio.run(status(ticket="1", **{"Content-Type": "text/plain"})) == 200
    [request] = given
    assert request is parsed[1]
