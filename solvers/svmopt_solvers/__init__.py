"""Optimisation only: the standard form, the certificate, the driver and the methods.

Nothing here knows about labels, files, estimators or plots. Users import `svmopt`.
"""
