"""Is the uncertainty right?"""
