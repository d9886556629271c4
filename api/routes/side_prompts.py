from api.collection_routes import add_collection_routes
from api.wire import new_router
from lorewright.store.side_prompts import SETS, SIDE_PROMPTS

router = new_router("side prompts")

add_collection_routes(router, "/side-prompts", SIDE_PROMPTS)
add_collection_routes(router, "/side-prompt-sets", SETS)
