repo:
  namespace: veritrace
  api: v2.0
