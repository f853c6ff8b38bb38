"""Learning from decisions, for `wsabie review` and `serve --learn`. No name here is public.

The `store` keeps the decisions, and the `learner` makes the model file follow it::

    learner = Learner("model.wsabie")
    with learner.running():
        learner.store.record([Decision("a text", tags=["right"], rejected=["wrong"])])
"""
