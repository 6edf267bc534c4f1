-- The conversation's buffer. It is a list of blocks, of which only the changed lines are ever written.
local looks = require("baton.blocks")
local markdown = require("baton.markdown")
local state = require("baton.state")
local styled = require("baton.styled")
local task = require("baton.task")
local windows = require("baton.windows")

local api = vim.api
local M = {}

---@class baton.Block
---@field kind string A key of `baton.blocks`.
---@field update table The server's fields.
---@field text string Its chunks, joined.
---@field lines string[] What the buffer holds now.
---@field items table<integer, any> The `item` of each line that has one.
---@field drawn? boolean
---@field grown? number When its lines last changed.
---@field open? boolean
---@field toggled? boolean The user has set `open`.
---@field settled? integer How many lines keep their highlights when more text comes.

local FRAME_MS, PAUSE_MS, LONG_LINES = 40, 600, 30

-- There is always one block of each of these kinds, above or below the messages. Often it has no lines.
local HEAD = { "earlier", "welcome" }
local FOOT = { "document_chunk", "plan", "waiting", "question" }

local STEPS = { tool_call = true, agent_thought_chunk = true } -- No blank line parts two of these.
local PRELIMINARY = { notice = true, agent_change = true } -- With only these, the session is still empty.
local FOLDABLE = { tool_call = true, agent_thought_chunk = true, plan = true }

local namespace = api.nvim_create_namespace("baton")
local spent_namespace = api.nvim_create_namespace("baton.spent")
local buf ---@type integer
local frame_is_due = false
local blocks = {} ---@type baton.Block[]
local named = {} ---@type table<string, baton.Block>
local stateful = {} ---@type baton.Block[] Their look depends on `baton.state`.

---Chunks come faster than a screen can show them, so they are drawn a frame at a time.
---@param block baton.Block
local function touch(block)
	block.drawn = false
	if not frame_is_due then
		frame_is_due = true
		vim.defer_fn(function()
			task.schedule(M.draw)
		end, FRAME_MS)
	end
end

---@param block baton.Block
---@param top integer
---@param lines string[]
local function write_changed_lines(block, top, lines)
	local old, same = block.lines, 0
	while same < #lines and lines[same + 1] == old[same + 1] do
		same = same + 1
	end
	if same < math.max(#lines, #old) then
		api.nvim_buf_clear_namespace(buf, namespace, top + same, top + #old)
		windows.write(buf, top + same, top + #old, vim.list_slice(lines, same + 1))
		block.grown = #old > 0 and vim.uv.now() or 0
	end
	block.lines = lines
	block.settled = math.min(same, block.settled or 0)
end

---@param block baton.Block
---@param top integer
local function paint_markdown(block, top)
	local fresh = vim.list_slice(block.lines, block.settled + 1)
	-- Parsing a long fence again for each chunk would hold up typing, so that waits until it stops growing.
	if #fresh > LONG_LINES and vim.uv.now() - block.grown < PAUSE_MS then
		touch(block)
	elseif #fresh > 0 then
		api.nvim_buf_clear_namespace(buf, namespace, top + block.settled, top + #block.lines)
		block.settled = block.settled + markdown.paint(buf, namespace, top + block.settled, fresh)
	end
end

---@param block baton.Block
---@param top integer
---@param previous? baton.Block The nearest block above that has lines.
local function draw_block(block, top, previous)
	local lines = looks[block.kind](block)
	if #lines > 0 and previous and not (STEPS[block.kind] and STEPS[previous.kind]) then
		table.insert(lines, 1, {})
	end
	block.drawn, block.items = true, {}
	for index, line in ipairs(lines) do
		block.items[index] = line.item
	end
	write_changed_lines(block, top, vim.tbl_map(styled.text, lines))
	if block.kind == "agent_message_chunk" then
		paint_markdown(block, top)
	elseif #lines > 0 then
		api.nvim_buf_clear_namespace(buf, namespace, top, top + #lines)
		styled.paint(buf, namespace, top, lines)
	end
end

---@param win integer
local function scroll_window_to_end(win)
	-- Coming from the top fills the window. From nearby, Neovim may leave half of it empty.
	api.nvim_win_set_cursor(win, { 1, 0 })
	api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(buf), 0 })
end

function M.scroll_to_end()
	for _, win in ipairs(vim.fn.win_findbuf(M.buffer())) do
		scroll_window_to_end(win)
	end
end

---The reader who has scrolled up, or moved the cursor up, stays where they are.
---@param win integer
---@return boolean
function M.follows(win)
	local place = win == api.nvim_get_current_win() and "." or "w$"
	return vim.fn.line(place, win) == api.nvim_buf_line_count(buf)
end

---The tokens and cost so far stand in the blank line that ends the buffer.
local function draw_spent()
	api.nvim_buf_set_extmark(buf, spent_namespace, api.nvim_buf_line_count(buf) - 1, 0, {
		id = 1,
		virt_text = { { (state.usage and state.usage.spent or "") .. " ", "BatonMuted" } },
		virt_text_pos = "right_align",
	})
end

function M.draw()
	frame_is_due = false
	local following = vim.tbl_filter(M.follows, vim.fn.win_findbuf(M.buffer()))
	local top, previous = 0, nil
	for _, block in ipairs(blocks) do
		if not block.drawn then
			draw_block(block, top, previous)
		end
		if #block.lines > 0 then
			top, previous = top + #block.lines, block
		end
	end
	draw_spent()
	for _, win in ipairs(following) do
		scroll_window_to_end(win)
	end
end

---Redraws the blocks that show the state.
function M.refresh()
	if state.session.state ~= "compacting" then
		named.document_chunk.text = ""
	end
	for _, block in ipairs(stateful) do
		touch(block)
	end
end

local function draw_afresh()
	for _, block in ipairs(blocks) do
		block.lines = {}
		touch(block)
	end
end

---The buffer. It is made again from the blocks if the user has deleted it, or emptied it with `:edit`.
---@return integer
function M.buffer()
	if not (buf and api.nvim_buf_is_loaded(buf)) then
		buf = windows.scratch("baton://chat")
		vim.bo[buf].undolevels = -1
		vim.bo[buf].modifiable = false
		api.nvim_create_autocmd("BufReadCmd", { buffer = buf, callback = draw_afresh })
		draw_afresh()
	end
	return buf
end

---@param position integer
---@param kind string
---@return baton.Block
local function insert(position, kind)
	table.insert(blocks, position, { kind = kind, update = {}, text = "", lines = {}, items = {} })
	return blocks[position]
end

function M.clear()
	blocks, named, stateful = {}, {}, {}
	api.nvim_buf_clear_namespace(M.buffer(), namespace, 0, -1)
	windows.write(buf, 0, -1, {})
	for position, kind in ipairs(vim.list_extend(vim.list_slice(HEAD), FOOT)) do
		named[kind] = insert(position, kind)
		table.insert(stateful, named[kind])
	end
	named.welcome.open = true
end

---Finds the block that an update belongs to, or makes one. There is none for an unknown kind of update.
---@param update table
---@param position integer
---@return baton.Block?
local function block_for(update, position)
	local kind = update.sessionUpdate
	if kind == "tool_call_update" then
		return named["tool_call" .. update.toolCallId]
	end
	local id = update.messageId or update.toolCallId or update.entry
	local name = kind .. (id or "")
	-- Some models give the calls of different turns the same id.
	if (named[name] and kind ~= "tool_call") or not looks[kind] then
		return named[name]
	end
	local block = insert(position, kind)
	named[name] = id and block or nil
	if update.actions or kind == "rewind" then
		table.insert(stateful, block)
	end
	if named.welcome.open and not PRELIMINARY[kind] then
		named.welcome.open = false
		touch(named.welcome)
		touch(blocks[#HEAD + 1]) -- Its blank line depends on what comes before it.
	end
	return block
end

---@param update table
---@param position? integer Where a new block goes. By default it follows the other messages.
function M.apply(update, position)
	local block = block_for(update, position or #blocks - #FOOT + 1)
	if block then
		block.update = vim.tbl_extend("force", block.update, update)
		block.text = block.text .. (update.content and update.content.text or "")
		touch(block)
	end
end

---@param updates table[] The page before the ones on show.
function M.prepend(updates)
	local count, newer = #blocks, named
	touch(blocks[#HEAD + 1]) -- Its blank line depends on what comes before it.
	named = { welcome = newer.welcome }
	for _, update in ipairs(updates) do
		M.apply(update, #HEAD + 1 + #blocks - count)
	end
	named = vim.tbl_extend("force", named, newer)
	M.refresh()
end

---@return boolean
function M.is_empty()
	return named.welcome.open
end

---@class baton.Place
---@field block baton.Block
---@field top integer The last row before the block.
---@field item? any What the line stands for.
---@field prompt? table The update of the prompt that began this turn.

---@return baton.Place
function M.under_cursor()
	local row, top, prompt = vim.fn.line("."), 0, nil
	for _, block in ipairs(blocks) do
		if block.kind == "user_message_chunk" then
			prompt = block.update
		end
		if top + #block.lines >= row then
			return { block = block, top = top, item = block.items[row - top], prompt = prompt }
		end
		top = top + #block.lines
	end
	return { block = named.question, top = top, prompt = prompt }
end

---Folds or unfolds a block. Vim's own folds would stop updating while the user is in Insert mode.
function M.toggle()
	local place = M.under_cursor()
	local block = place.block
	if FOLDABLE[block.kind] then
		block.open, block.toggled, block.drawn = not block.open, true, false
		vim.fn.cursor(place.top + (block.lines[1] == "" and 2 or 1), 1)
		M.draw()
	end
end

M.clear()

return M
