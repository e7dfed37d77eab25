def install(e):
    pass
