-- The agent's requests for approval. One waits in the chat until the user turns to it. Nothing here moves the
-- cursor or reads a key unasked, and a gesture that began before a question appeared cannot answer it.
local ask = require("baton.ask")
local chat = require("baton.chat")
local diff = require("baton.diff")
local gesture = require("baton.gesture")
local state = require("baton.state")
local status = require("baton.status")
local styled = require("baton.styled")
local task = require("baton.task")
local transcript = require("baton.transcript")
local windows = require("baton.windows")

local M = {}

local CANCELLED = { outcome = { outcome = "cancelled" } }
local LETTERS = { allow_once = "y", allow_always = "a", reject_once = "n", reject_always = "N" }
local LATER = { name = "Decide later" }

local diff_view ---@type baton.DiffView?

local function close_diff()
	if diff_view then
		diff.close(diff_view)
		diff_view = nil
	end
end

---Sends the answer to the open question, if there is one.
---@param result table
local function settle(result)
	if state.question then
		state.question.reply(result)
		state.question = nil
	end
	close_diff()
	chat.refresh()
end

function M.withdraw()
	settle(CANCELLED)
end

---@param update table
function M.on_update(update)
	if not state.question then
		return
	end
	local moved_on = update.sessionUpdate == "tool_call_update"
		and update.toolCallId == state.question.toolCall.toolCallId
	if moved_on or update.state == "idle" then
		M.withdraw()
	end
end

---The first option of each kind gets its letter. A hosted agent may offer more, and those get numbers.
---@param options baton.Option[]
local function assign_keys(options)
	local free, number = vim.deepcopy(LETTERS), 0
	for _, option in ipairs(options) do
		option.key, free[option.kind] = option.key or free[option.kind], nil
		if not option.key then
			number = number + 1
			option.key = tostring(number)
		end
	end
end

local function is_scrolled_up()
	local win = chat.window()
	return win ~= nil and not transcript.follows(win)
end

---Handles the server's request, and returns once the question has been answered or withdrawn.
---@param question baton.Question
---@return table result
function M.ask(question)
	if question.sessionId ~= state.id then
		return CANCELLED
	end
	M.withdraw()
	assign_keys(question.options)
	if not chat.window() then
		local title = styled.fit(styled.one_line(question.toolCall.title), vim.v.echospace - 40)
		chat.notify(("%s%s · run :Baton review"):format(question.heading or "Allow this? ", title), "warning")
	end
	return task.wait(function(reply)
		state.question, question.reply = question, reply
		chat.refresh()
		transcript.draw()
		question.shown, question.unseen = gesture.now(), is_scrolled_up()
		status.emit("Approval", question.toolCall)
	end)
end

---@return baton.Question
local function open_question()
	return state.question or chat.fail("Nothing is waiting for approval.", "info")
end

---@param question baton.Question
---@param option baton.Option
---@param reason? string
local function choose(question, option, reason)
	if not gesture.can_answer(question.shown) then
		return
	elseif option.respond then
		local response = option.respond()
		return response and state.question == question and settle(response) or chat.refresh()
	end
	local outcome = { outcome = "selected", optionId = option.optionId }
	if option.kind == "reject_once" then
		outcome.reason = ask.text(reason, { prompt = "Tell the agent why (optional): " })
	end
	if state.question == question then
		settle({ outcome = outcome })
	end
end

---@param key string The option's key after <LocalLeader>.
---@param reason? string
function M.press(key, reason)
	local question = open_question()
	if question.unseen and is_scrolled_up() then -- The first press only brings it into sight.
		transcript.scroll_to_end()
		question.shown, question.unseen = gesture.now(), false
		return
	end
	for _, option in ipairs(question.options) do
		if option.key == key then
			return choose(question, option, reason)
		end
	end
	chat.fail("That answer is not on offer here.")
end

---@param kind baton.OptionKind
---@param reason? string
function M.answer(kind, reason)
	M.press(LETTERS[kind], reason)
end

---@param buf integer
---@param key string
---@param description string
local function map_answer(buf, key, description)
	windows.map(buf, "n", "<LocalLeader>" .. key, description, function()
		M.press(key)
	end)
end

---@param buf integer
function M.map_keys(buf)
	for kind, letter in pairs(LETTERS) do
		map_answer(buf, letter, (kind:gsub("_", " ")))
	end
end

---Lists the answers. The first is harmless, since a held Enter would choose it in most pickers.
---@param question baton.Question
local function pick_answer(question)
	local option = ask.select({ LATER, unpack(question.options) }, {
		prompt = question.toolCall.title,
		describe = function(each)
			return each.name
		end,
	})
	if option ~= LATER then
		choose(question, option)
	end
end

---An option's name says what it allows, so it is never shortened. If they do not all fit, the bar leaves the
---lasting ones to the list that Enter opens.
---@param options baton.Option[]
---@return string bar
local function answers_bar(options)
	local all, once, width = {}, {}, 0
	for _, option in ipairs(options) do
		local key = styled.local_key(option.key)
		table.insert(all, diff.hint(key, option.name))
		if vim.endswith(option.kind, "_once") then
			table.insert(once, all[#all])
		end
		width = width + vim.fn.strdisplaywidth(("%s %s  "):format(key, option.name))
	end
	table.insert(once, diff.hint("Enter", "All answers"))
	return table.concat(width <= vim.o.columns / 2 and all or once, "  ")
end

---@param question baton.Question
local function show_diff(question)
	local call = question.toolCall
	close_diff()
	diff_view = diff.open(call.diff, {
		old = call.detail ~= "" and call.detail or call.title,
		new = answers_bar(question.options),
		closing = "Later",
	})
	for _, buf in ipairs(diff_view.buffers) do
		for _, option in ipairs(question.options) do
			map_answer(buf, option.key, option.name)
		end
		windows.map(buf, "n", "<CR>", "list the answers", function()
			pick_answer(question)
		end)
	end
end

---Shows an edit as a diff, or lists the answers to anything else.
function M.review()
	windows.leave_insert_mode()
	local question = open_question()
	if question.toolCall.diff then
		show_diff(question)
	else
		chat.open()
		pick_answer(question)
	end
end

return M
