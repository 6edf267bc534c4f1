"""When and where to cut, and the methods that write what replaces the cut part."""
