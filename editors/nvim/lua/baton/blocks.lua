-- How each kind of block in the chat looks. A line is a list of pieces: text, and its highlight group.
-- Its `fill` piece runs on to the window's edge.
local state = require("baton.state")

---@type table<string, fun(block: baton.Block): [string, string?][][]>
local M = {}

local DIFF_LINES, DRAFT_LINES = 16, 8
local MUTED, INDENT = "BatonMuted", { "  " }
local icons =
  { in_progress = { "● ", "BatonInfo" }, completed = { "✓ ", "BatonOk" }, failed = { "✗ ", "BatonError" } }

local function split(text) return vim.split(text or "", "\r?\n", { trimempty = true }) end

---Adds a line for each line of `text`, after the `margin` piece.
local function add(lines, text, group, margin)
  local added = vim.tbl_map(function(line) return { margin or { "" }, { line, group } } end, split(text))
  return vim.list_extend(lines, added)
end

local function hint(key, does) return { INDENT, { key, "BatonKey" }, { " " .. does, MUTED } } end

local function folded(block, icon, title, body)
  local head = { { block.open and "▾ " or "▸ ", MUTED }, icon, title }
  return add({ head }, block.open and body or "", MUTED, { "    " })
end

function M.earlier() return { state.before and hint("Enter", "shows earlier messages") } end

function M.welcome(block)
  if not (block.open and state.id) then return {} end
  local unset = state.session.model == ""
  return {
    { { unset and "No model is set. Handoffs work without one." or "Ask below, or pick up earlier work." } },
    {},
    hint(":Baton handoff ", " hand off any agent's session"),
    hint(":Baton sessions", " go on with one here"),
    hint(":Baton settings", unset and " add a model, to chat" or " edit the settings"),
  }
end

function M.user_message_chunk(block)
  local bar = { "▌ ", "BatonAccent" }
  local attached = vim.tbl_map(function(label) return "+ " .. label end, block.update.attachments or {})
  return add(add({}, block.text, "BatonTitle", bar), table.concat(attached, "\n"), "BatonKey", bar)
end

function M.agent_message_chunk(block) return add({}, block.text) end

function M.agent_thought_chunk(block) return folded(block, { "" }, { "Reasoning", MUTED }, block.text) end

function M.tool_call(block)
  local call = block.update
  local lines = folded(block, icons[call.status] or { "○ ", MUTED }, { call.title }, call.output)
  return vim.list_extend(lines, { block.open and call.entry and hint("  o", "opens it in full") or nil })
end

function M.compaction(block)
  local divider = block.update
  local group = divider.undone and MUTED or "BatonAccent"
  local rule = { { ("── %s "):format(divider.label), group }, fill = { ("─"):rep(200), group } }
  local keys = vim.list_extend(hint("o", "open"), divider.undone and {} or hint("u", "undo"))
  return vim.list_extend(add({ rule }, divider.shortSummary, MUTED, INDENT), { keys })
end

function M.notice(block)
  return add({}, block.update.text, ({ warning = "BatonWarning", error = "BatonError" })[block.update.level] or MUTED)
end

function M.document_chunk(block)
  local all = split(block.text)
  return add({}, table.concat(all, "\n", math.max(1, #all - DRAFT_LINES + 1)), MUTED, { "┆ ", "BatonInfo" })
end

function M.queued() return add({}, table.concat(state.session.queued or {}, "\n"), MUTED, { "▌ Queued: ", MUTED }) end

function M.question()
  if not state.question then return {} end
  local call = state.question.toolCall
  local detail = vim.endswith(call.title, call.detail) and "" or call.detail -- the whole command, or a warning
  local lines = add({ { { "Allow this? " .. call.title, "BatonWarning" } } }, detail, nil, INDENT)
  if call.diff then
    ---@diagnostic disable-next-line: deprecated
    local compare = vim.text.diff or vim.diff -- its name in Neovim 0.11
    local changes = split(compare(call.diff.oldText, call.diff.newText, { ctxlen = 1 }))
    for _, line in ipairs(vim.list_slice(changes, 1, DIFF_LINES)) do
      add(lines, line, ({ ["+"] = "Added", ["-"] = "Removed" })[line:sub(1, 1)] or MUTED, INDENT)
    end
    table.insert(lines, hint("Enter", #changes > DIFF_LINES and "shows the rest of the diff" or "opens the diff"))
  end
  local answers = vim.tbl_map(function(option) return hint(option.key, option.name) end, state.question.options)
  return vim.list_extend(lines, answers)
end

return M
