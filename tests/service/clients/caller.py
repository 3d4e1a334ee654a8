"""Calls the service at an address, with a key and a request, through the generated client."""

import json
import sys

from titra_client import AuthenticatedClient, models
from titra_client.api.scoring import recommend, recommend_batch

address, key, body = sys.argv[1:]
request = models.RecommendRequest.from_dict(json.loads(body))
with AuthenticatedClient(address, key, httpx_args={"trust_env": False}) as client:
    decision = recommend.sync("toy", client=client, body=request)
    problem = recommend.sync("other", client=client, body=request)
    batch = recommend_batch.sync("toy", client=client, body=models.BatchRequest([request]))
print([decision.action.index, problem.status, batch.results[0].decision.value.estimate])
