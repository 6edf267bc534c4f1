-- The keys of the conversation and of the prompt.
local agents = require("baton.agents")
local approval = require("baton.approval")
local ask = require("baton.ask")
local chat = require("baton.chat")
local completion = require("baton.completion")
local diff = require("baton.diff")
local gesture = require("baton.gesture")
local handoff = require("baton.handoff")
local input = require("baton.input")
local prompt = require("baton.prompt")
local rewind = require("baton.rewind")
local session = require("baton.session")
local state = require("baton.state")
local transcript = require("baton.transcript")
local windows = require("baton.windows")

local map = windows.map
local M = {}

local OPENABLE = { tool_call = true, compaction = true, agent_change = true, briefing = true }

local withdrawn_at = -math.huge

---@param key string It goes to Neovim as if it had no mapping.
local function pass_on(key)
	vim.api.nvim_feedkeys(vim.keycode(key), "ni", false)
end

---@param action baton.Action
local function take(action)
	if not gesture.can_answer(state.offered) then
		return
	elseif action.prompt then
		prompt.send_command(action.prompt)
	elseif action.command then
		handoff.execute(action.command, action.argument)
	elseif action.agent then
		agents.choose(action.agent)
		if vim.list_contains(state.offers, action) and not state.nobody_answers() then
			chat.offer({})
		end
	else
		prompt.open_screen(action.screen, action.argument)
	end
end

---@param number integer
local function press_number(number)
	if state.question then
		approval.press(tostring(number))
	elseif state.offers[number] then
		take(state.offers[number])
	end
end

local function escape()
	if gesture.claim_escape() then
		session.stop()
	end
end

local function enter_in_prompt()
	if completion.has_selection() then
		return pass_on("<C-y>")
	end
	local text = input.text()
	if text:find("%S") or (#state.attachments > 0 and not state.question) then
		completion.close_menu()
		input.clear()
		prompt.send(text)
	elseif state.question then
		approval.review()
	end
end

local function up_in_prompt()
	if input.text() == "" and next(state.session.waiting or {}) then
		prompt.edit()
	else
		pass_on("<Up>")
	end
end

local function open_in_full()
	local block = transcript.under_cursor().block
	if OPENABLE[block.kind] and block.update.entry then
		session.call("open", { entry = block.update.entry })
	end
end

---@param place baton.Place
local function show_changed_file(place)
	local changed = place.block.update
	local path = place.item or ask.file(changed.files)
	local file = session.call("fileDiff", { entry = changed.entry, path = path })
	diff.open(file, { old = path .. " before that turn", new = "After it" })
end

local function enter_in_conversation()
	local place = transcript.under_cursor()
	local kind = place.block.kind
	if kind == "earlier" then
		session.load_earlier()
	elseif kind == "question" and state.question then
		approval.review()
	elseif kind == "changed_files" then
		show_changed_file(place)
	elseif kind == "waiting" then
		prompt.edit(place.item)
	elseif place.item then
		take(place.item)
	elseif OPENABLE[kind] and kind ~= "tool_call" then
		open_in_full()
	else
		transcript.toggle()
	end
end

local function undo()
	local block = transcript.under_cursor().block
	if block.kind == "compaction" and block.update.undoable then
		session.tell("undo", { entry = block.update.entry })
	elseif block.kind == "rewind" and block.update.entry == state.rewind and block.update.undoable then
		rewind.undo()
	end
end

local function rewind_this_turn()
	local start = transcript.under_cursor().prompt
	if start then
		rewind.to_before(start.entry)
	else
		rewind.pick()
	end
end

local function edit_waiting()
	local place = transcript.under_cursor()
	if place.block.kind == "waiting" then
		prompt.edit(place.item)
	else
		pass_on(vim.v.count1 .. "e")
	end
end

local function withdraw_waiting()
	local place = transcript.under_cursor()
	-- The next message moves under the cursor, so a held or doubled key must not take that too.
	if place.block.kind == "waiting" and gesture.can_answer(withdrawn_at) then
		withdrawn_at = gesture.now()
		prompt.withdraw(place.item)
	end
end

---@param buf integer
local function map_shared(buf)
	approval.map_keys(buf)
	for number = 1, 9 do
		map(buf, "n", "<LocalLeader>" .. number, "take choice " .. number, function()
			press_number(number)
		end)
	end
	map(buf, "n", "<LocalLeader>p", "paste an image", prompt.paste_image)
	map(buf, "n", "<Esc>", "stop", escape)
	map(buf, "n", "g?", "help", function()
		vim.cmd("botright help baton-keys")
	end)
end

---@param buf integer
function M.map_conversation(buf)
	map_shared(buf)
	map(buf, "n", "<CR>", "unfold, open or review", enter_in_conversation)
	map(buf, "n", "za", "fold or unfold", transcript.toggle)
	map(buf, "n", "o", "open in full", open_in_full)
	map(buf, "n", "u", "undo this compaction or rewind", undo)
	map(buf, "n", "r", "rewind to before this turn", rewind_this_turn)
	map(buf, "n", "i", "write a prompt", chat.start_typing)
	map(buf, "n", "q", "close", chat.close)
	map(buf, "n", "e", "edit this waiting message", edit_waiting)
	map(buf, "n", "x", "withdraw this waiting message", withdraw_waiting)
end

---@param buf integer
function M.map_prompt(buf)
	map_shared(buf)
	map(buf, { "n", "i" }, "<CR>", "send", enter_in_prompt)
	map(buf, { "n", "i" }, "<Up>", "edit the newest waiting message", up_in_prompt)
	completion.attach(buf)
end

return M
