"""From facts to a document's items: `state` and `conversation` word them, and `room` picks among them."""
