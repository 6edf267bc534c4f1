-- The chat's buffer: a list of blocks, of which only the changed lines are ever written.
local looks = require("baton.blocks")
local markdown = require("baton.markdown")
local task = require("baton.task")

local api = vim.api
local M = {}

---@class baton.Block
---@field kind string A key of `baton.blocks`.
---@field update table The server's fields.
---@field text string Its chunks, joined.
---@field lines string[] What the buffer holds now.
---@field drawn? boolean
---@field grown? number When its lines last changed.
---@field open? boolean
---@field settled? integer How many lines keep their highlights when more text comes.

local FRAME_MS, PAUSE_MS, LONG_LINES = 40, 600, 30
local FIXED, HEAD, FOOT = { "earlier", "welcome", "document_chunk", "question", "queued" }, 2, 3
local foldable = { tool_call = true, agent_thought_chunk = true }
local namespace = api.nvim_create_namespace("baton")
local buf, frame
local blocks, named = {}, {} ---@type baton.Block[], table<string, baton.Block>

local function write(first, last, lines)
  vim.bo[buf].modifiable = true
  api.nvim_buf_set_lines(buf, first, last, false, lines)
  vim.bo[buf].modifiable = false
end

local function flatten(pieces)
  local texts = vim.iter(ipairs(pieces)):map(function(_, piece) return piece[1] end)
  return (texts:join(""):gsub("\n", " "))
end

local function paint(top, rich)
  for index, pieces in ipairs(rich) do
    local row, col = top + index - 1, 0
    for _, piece in ipairs(pieces) do
      api.nvim_buf_set_extmark(buf, namespace, row, col, { end_col = col + #piece[1], hl_group = piece[2] })
      col = col + #piece[1]
    end
    local fill = pieces.fill and { virt_text = { pieces.fill }, virt_text_pos = "overlay" }
    if fill then api.nvim_buf_set_extmark(buf, namespace, row, col, fill) end
  end
end

---Chunks come faster than a screen can show them, so they are drawn a frame at a time.
local function touch(block)
  block.drawn = false
  frame = frame or vim.defer_fn(function() task.schedule(M.draw) end, FRAME_MS)
end

local function draw_block(block, top, previous)
  local rich, is_markdown = looks[block.kind](block), block.kind == "agent_message_chunk"
  local gap = #rich > 0 and previous and not (foldable[block.kind] and foldable[previous.kind])
  if gap then table.insert(rich, 1, {}) end
  local old, lines, same = block.lines, vim.tbl_map(flatten, rich), 0
  while same < #lines and lines[same + 1] == old[same + 1] do
    same = same + 1
  end
  if same < math.max(#lines, #old) then
    api.nvim_buf_clear_namespace(buf, namespace, top + same, top + #old)
    write(top + same, top + #old, vim.list_slice(lines, same + 1))
    block.grown = #old > 0 and vim.uv.now() or 0
  end
  local settled = math.min(same, block.settled or 0)
  block.lines, block.drawn, block.settled = lines, true, settled
  -- Parsing a long fence again for each chunk would hold up typing, so that waits until it stops growing.
  if is_markdown and #lines - settled > LONG_LINES and vim.uv.now() - block.grown < PAUSE_MS then
    return touch(block)
  end
  api.nvim_buf_clear_namespace(buf, namespace, top + settled, top + #lines)
  if not is_markdown or #lines == 0 then return paint(top, rich) end
  block.settled = settled + markdown(buf, namespace, top + settled, vim.list_slice(lines, settled + 1))
end

---Coming from the top fills the window. From nearby, Neovim may leave half of it empty.
function M.scroll_to_end(win)
  api.nvim_win_set_cursor(win, { 1, 0 })
  api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(buf), 0 })
end

---The reader who has scrolled up, or moved the cursor up, stays where they are.
local function follows(win)
  return vim.fn.line(win == api.nvim_get_current_win() and "." or "w$", win) == api.nvim_buf_line_count(buf)
end

function M.draw()
  frame = nil
  M.buffer()
  local following, top, previous = vim.tbl_filter(follows, vim.fn.win_findbuf(buf)), 0, nil
  for _, block in ipairs(blocks) do
    if not block.drawn then draw_block(block, top, previous) end
    top, previous = top + #block.lines, #block.lines > 0 and block or previous
  end
  vim.tbl_map(M.scroll_to_end, following)
end

---Redraws the blocks that show the state.
function M.refresh()
  if require("baton.state").session.state ~= "compacting" then named.document_chunk.text = "" end
  vim.tbl_map(function(kind) touch(named[kind]) end, FIXED)
end

local function insert(position, kind, name)
  table.insert(blocks, position, { kind = kind, update = {}, text = "", lines = {} })
  if name then named[name] = blocks[position] end
  return blocks[position]
end

function M.clear()
  blocks, named = {}, {}
  api.nvim_buf_clear_namespace(M.buffer(), namespace, 0, -1)
  write(0, -1, {})
  vim.iter(ipairs(FIXED)):each(function(position, kind) insert(position, kind, kind) end)
  named.welcome.open = true
end

local function draw_afresh()
  for _, block in ipairs(blocks) do
    block.lines = {}
    touch(block)
  end
end

---The buffer, made again from the blocks if the user has deleted it, or emptied it with `:edit`.
function M.buffer()
  if buf and api.nvim_buf_is_loaded(buf) then return buf end
  buf = require("baton.windows").scratch("baton://chat")
  vim.bo[buf].undolevels, vim.bo[buf].modifiable = -1, false
  api.nvim_create_autocmd("BufReadCmd", { buffer = buf, callback = draw_afresh })
  draw_afresh()
  return buf
end

---@param position? integer Where a new block goes; by default after the others.
function M.apply(update, position)
  local kind = update.sessionUpdate == "tool_call_update" and "tool_call" or update.sessionUpdate
  local id = update.messageId or update.toolCallId or update.entry
  local block = named[id and kind .. id or kind]
  if not block and looks[update.sessionUpdate] or update.sessionUpdate == "tool_call" then
    block = insert(position or #blocks - FOOT + 1, kind, id and kind .. id)
    named.welcome.open, named.welcome.drawn = named.welcome.open and kind == "notice", false
  end
  if not block then return end
  block.update = vim.tbl_extend("force", block.update, update)
  block.text = block.text .. (update.content and update.content.text or "")
  touch(block)
end

---@param updates table[] The page before the ones on show.
function M.prepend(updates)
  local count, newer = #blocks, named
  touch(blocks[HEAD + 1]) -- its blank line depends on what comes before it
  named = { welcome = newer.welcome }
  vim.tbl_map(function(update) M.apply(update, HEAD + 1 + #blocks - count) end, updates)
  named = vim.tbl_extend("force", named, newer)
  M.refresh()
end

function M.is_empty() return named.welcome.open end

---@return baton.Block block
---@return integer row The last row before it.
function M.under_cursor()
  local top = 0
  for _, block in ipairs(blocks) do
    if top + #block.lines >= vim.fn.line(".") then return block, top end
    top = top + #block.lines
  end
  return named.question, top
end

---Folds or unfolds a tool call or reasoning. Vim's own folds stop updating while the user is in Insert mode.
function M.toggle()
  local block, top = M.under_cursor()
  if not foldable[block.kind] then return end
  block.open, block.drawn = not block.open, false
  vim.fn.cursor(top + (block.lines[1] == "" and 2 or 1), 1)
  M.draw()
end

M.clear()

return M
