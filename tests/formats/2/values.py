import kcache

for name in ("first", "second"):
    value = kcache.get("frozen", name, lease=60)
    if not value:
        kcache.put("frozen", name, name)
    print(kcache.get("frozen", name), bool(value))
