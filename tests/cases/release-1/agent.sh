echo call >> calls.log
echo '{"actions": [{"type": "add_component", "componentType": "relux", "name": "extra"}]}'
