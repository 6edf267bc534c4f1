from baton_ls.brief.excerpt import inert

__all__ = ["inert"]
