"""From facts to the items of a document: `state` and `conversation` word them, and `room` picks among them."""
