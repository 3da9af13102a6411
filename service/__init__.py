"""The HTTP service: routes, scheduler, cache and playground."""
