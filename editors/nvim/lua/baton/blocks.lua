-- How each kind of block in the conversation looks. Most are named after the update that they show.
local state = require("baton.state")
local styled = require("baton.styled")

local add, hints = styled.add, styled.hints

---@type table<string, fun(block: baton.Block): baton.Line[]>
local M = {}

local DIFF_LINES, TAIL_LINES, LISTED_FILES = 16, 8, 8
local MUTED = "BatonMuted"
local INDENT, DEEP_INDENT = { "  " }, { "    " }
local LEVELS = { warning = "BatonWarning", error = "BatonError" }
local DIFF_GROUPS = { ["+"] = "Added", ["-"] = "Removed" }

---A call's icon, by its outcome or else its status. `note` follows its title.
local CALL_LOOKS = {
	pending = { icon = { "○ ", MUTED } },
	in_progress = { icon = { "● ", "BatonInfo" } },
	completed = { icon = { "✓ ", "BatonOk" } },
	failed = { icon = { "✗ ", "BatonError" } },
	refused = { icon = { "⊘ ", MUTED }, note = "refused" },
	stopped = { icon = { "■ ", "BatonWarning" }, note = "interrupted" },
	not_run = { icon = { "○ ", MUTED }, note = "not run" },
	running = { icon = { "● ", "BatonInfo" }, note = "still running" },
}

local STEP_ICONS = {
	pending = { "○ ", MUTED },
	in_progress = { "● ", "BatonInfo" },
	completed = { "✓ ", "BatonOk" },
}

---@param open? boolean
---@return baton.Piece
local function fold_marker(open)
	return { open and "▾ " or "▸ ", MUTED }
end

---@param text? string
---@return string[] lines
local function tail(text)
	local lines = styled.split(text)
	return vim.list_slice(lines, math.max(1, #lines - TAIL_LINES + 1))
end

---Adds the hunks of a unified diff.
---@param lines baton.Line[]
---@param diff string
---@param margin baton.Piece
---@param most? integer
---@return integer left_out
local function add_diff(lines, diff, margin, most)
	local hunks = styled.split(diff:match("^@@.*") or diff:match("\n(@@.*)") or diff)
	local shown = vim.list_slice(hunks, 1, most)
	for _, line in ipairs(shown) do
		table.insert(lines, { margin, { line, DIFF_GROUPS[line:sub(1, 1)] or MUTED } })
	end
	return #hunks - #shown
end

---Adds a numbered line for each of the block's buttons, until they have lapsed.
---@param lines baton.Line[]
---@param block baton.Block
local function add_offers(lines, block)
	if block.update.actions ~= state.offers or state.question then
		return
	end
	for number, action in ipairs(state.offers) do
		table.insert(
			lines,
			{ INDENT, { styled.local_key(number), "BatonKey" }, { " " .. action.label }, item = action }
		)
	end
end

---@param label string
---@param group string
---@return baton.Line
local function rule(label, group)
	return { { ("── %s "):format(label), group }, fill = { ("─"):rep(200), group } }
end

function M.earlier()
	return state.before and { hints({ "Enter", "shows earlier messages" }) } or {}
end

function M.welcome(block)
	if not (block.open and state.id) then
		return {}
	end
	local lines = add({}, "Ask below, or pick up earlier work.")
	if state.nobody_answers() then
		lines = add({}, "No model is set. Choose who answers:")
		add_offers(lines, block)
		add(lines, { "", "Handoffs work without a model." })
	end
	return vim.list_extend(lines, {
		{},
		hints({ ":Baton handoff ", " from any agent's session" }),
		hints({ ":Baton sessions", " go on with one here" }),
		hints({ ":Baton agent   ", " choose who answers" }),
		hints({ ":Baton install ", " add Baton to your agents" }),
	})
end

function M.user_message_chunk(block)
	local bar = { "▌ ", "BatonAccent" }
	local lines = add({}, block.text, "BatonTitle", bar)
	for _, label in ipairs(block.update.attachments or {}) do
		add(lines, "+ " .. label, "BatonKey", bar)
	end
	return lines
end

function M.agent_message_chunk(block)
	return add({}, block.text)
end

function M.agent_thought_chunk(block)
	local lines = { { fold_marker(block.open), { "Reasoning", MUTED } } }
	return block.open and add(lines, block.text, MUTED, DEEP_INDENT) or lines
end

---A folded call still shows the start of its diff, or the newest output while it runs.
function M.tool_call(block)
	local call = block.update
	local look = CALL_LOOKS[call.outcome] or CALL_LOOKS[call.status] or CALL_LOOKS.pending
	local note = { look.note and " · " .. look.note or "", MUTED }
	local lines = { { fold_marker(block.open), look.icon, { call.title }, note } }
	if call.diff then
		local left_out = add_diff(lines, call.diff, DEEP_INDENT, not block.open and DIFF_LINES or nil)
		if left_out > 0 then
			table.insert(lines, hints({ "  Enter", "shows the rest of the diff" }))
		end
	end
	if block.open then
		add(lines, call.output, MUTED, DEEP_INDENT)
	elseif call.status == "in_progress" then
		add(lines, tail(call.output), MUTED, DEEP_INDENT)
	end
	if block.open and call.entry then
		table.insert(lines, hints({ "  o", "opens it in full" }))
	end
	return lines
end

function M.changed_files(block)
	local files = block.update.files
	local title = ("Changed %d %s"):format(#files, #files == 1 and "file" or "files")
	local lines = { vim.list_extend({ { title } }, hints({ "Enter", "diff" }, { "r", "rewind" })) }
	for _, path in ipairs(vim.list_slice(files, 1, LISTED_FILES)) do
		table.insert(lines, { INDENT, { path, "Directory" }, item = path })
	end
	if #files > LISTED_FILES then
		add(lines, ("and %d more"):format(#files - LISTED_FILES), MUTED, INDENT)
	end
	return lines
end

function M.compaction(block)
	local divider = block.update
	local lines = { rule(divider.label, divider.undone and MUTED or "BatonAccent") }
	add(lines, divider.shortSummary, MUTED, INDENT)
	table.insert(lines, hints({ "o", "open" }, divider.undoable and { "u", "undo" } or nil))
	return lines
end

function M.agent_change(block)
	return { rule(block.update.label, "BatonAccent"), hints({ "o", "shows what it is sent" }) }
end

function M.briefing(block)
	return { vim.list_extend({ { block.update.label, MUTED } }, hints({ "o", "open" })) }
end

function M.rewind(block)
	local divider = block.update
	local undoable = divider.undoable and divider.entry == state.rewind
	return { rule(divider.label, "BatonAccent"), undoable and hints({ "u", "undoes this" }) or nil }
end

function M.notice(block)
	local lines = add({}, block.update.text, LEVELS[block.update.level] or MUTED)
	add_offers(lines, block)
	return lines
end

---The plan is unfolded while the agent works on it.
function M.plan(block)
	local steps, done = block.update.entries or {}, 0
	if #steps == 0 then
		return {}
	end
	for _, step in ipairs(steps) do
		done = done + (step.status == "completed" and 1 or 0)
	end
	if not block.toggled then
		block.open = state.is_busy() and done < #steps
	end
	local lines =
		{ { fold_marker(block.open), { "Plan", "BatonTitle" }, { (" · %d of %d done"):format(done, #steps), MUTED } } }
	for _, step in ipairs(block.open and steps or {}) do
		table.insert(
			lines,
			{ INDENT, STEP_ICONS[step.status], { step.content, step.status == "completed" and MUTED or nil } }
		)
	end
	return lines
end

function M.document_chunk(block)
	return add({}, tail(block.text), MUTED, { "┆ ", "BatonInfo" })
end

function M.waiting()
	local lines = {}
	for _, prompt in ipairs(state.session.waiting or {}) do
		for index, text in ipairs(styled.split(prompt.text)) do
			table.insert(lines, { { index == 1 and "▌ Waiting: " or "▌ ", MUTED }, { text }, item = prompt })
		end
	end
	if #lines > 0 then
		table.insert(lines, hints({ "e", "edit (↑ in the prompt)" }, { "x", "withdraw" }))
	end
	if state.is_paused() then
		table.insert(lines, { { state.session.paused, "BatonInfo" } })
	end
	if state.usage and state.usage.quota ~= "" then
		table.insert(lines, { { state.usage.quota, "BatonWarning" } })
	end
	return lines
end

function M.question()
	if not state.question then
		return {}
	end
	local call = state.question.toolCall
	local lines = add({}, (state.question.heading or "Allow this? ") .. call.title, "BatonWarning")
	if not vim.endswith(call.title, call.detail) then
		add(lines, call.detail, nil, INDENT)
	end
	if call.diff then
		---@diagnostic disable-next-line: deprecated
		local compare = vim.text.diff or vim.diff -- That is its name in Neovim 0.11.
		local diff = compare(call.diff.oldText, call.diff.newText, { ctxlen = 1 }) --[[@as string]]
		local left_out = add_diff(lines, diff, INDENT, DIFF_LINES)
		table.insert(lines, hints({ "Enter", left_out > 0 and "shows the rest of the diff" or "opens the diff" }))
	end
	for _, option in ipairs(state.question.options) do
		table.insert(lines, { INDENT, { styled.local_key(option.key), "BatonKey" }, { " " .. option.name } })
	end
	return lines
end

return M
