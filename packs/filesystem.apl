# Lets agents read files, and holds every write for approval.
#
# It governs the tools of the `filesystem` map, whatever their server is named. It does not look at
# paths: the proxy's `root` confines those.

policy "filesystem.reads"
permit
  action tool [
    "*.read_file", "*.read_text_file", "*.read_media_file", "*.list_directory",
    "*.list_directory_with_sizes", "*.directory_tree", "*.get_file_info", "*.file_info",
    "*.read_multiple_files", "*.search_files", "*.list_allowed_directories",
  ]
  unless { has context.map and context.map != "filesystem" }

policy "filesystem.writes"
require_approval
  action tool ["*.write_file", "*.edit_file", "*.create_directory", "*.move_file"]
  unless { has context.map and context.map != "filesystem" }
  reason "A change to files needs a person's approval"

policy "filesystem.unmapped"
require_approval
  action tool "*.*"
  when { has context.map and context.map == "filesystem" }
  when { has context.guessed and context.guessed == true }
  reason "Nothing is known of what this tool does, so it needs a person's approval"

test "a read is allowed"
  principal agent "bot"
  action tool "files.read_text_file"
  context { "map": "filesystem" }
  expect allow

test "a read is allowed without the proxy"
  principal agent "bot"
  action tool "docs.file_info"
  context { "arguments": { "path": "a.md" } }
  expect allow

test "a write is held"
  principal agent "bot"
  action tool "files.write_file"
  context { "arguments": { "path": "a.md", "content": "" } }
  expect require_approval

test "a move is held"
  principal agent "bot"
  action tool "files.move_file"
  context { "map": "filesystem" }
  expect require_approval

test "an unmapped tool is held"
  principal agent "bot"
  action tool "files.shred"
  context { "map": "filesystem", "guessed": true }
  expect require_approval

test "another server's tool of the same name gets no permit"
  principal agent "bot"
  action tool "drive.read_file"
  context { "map": "custom" }
  expect deny
