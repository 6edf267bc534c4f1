-- The meter and the progress: both window bars, the status line and the User events.
local state = require("baton.state")
local styled = require("baton.styled")

local item = styled.bar_item
local M = {}

local NEAR_THRESHOLD = 0.85
local BAR_PADDING = 4
local ACTIVITIES = { replying = "Replying…", compacting = "Compacting…" }

---@param name string The event's name after "Baton".
---@param data? table
function M.emit(name, data)
	data = vim.tbl_extend("keep", data or {}, { session = state.id })
	vim.api.nvim_exec_autocmds("User", { pattern = "Baton" .. name, data = data, modeline = false })
end

---@return string? text It is nil when nothing is running.
function M.activity()
	if state.question then
		return state.question.heading and "Answer needed" or "Approval needed"
	end
	local paused = state.is_paused() and "Waiting for the quota" or nil
	local _, progress = next(state.progress)
	return state.progress[state.side_jobs[#state.side_jobs]] or progress or ACTIVITIES[state.session.state] or paused
end

---@return string
function M.line()
	return item(styled.dotted(M.activity(), state.usage and state.usage.label, state.usage and state.usage.quota))
end

---@param right string
---@return integer columns What is left of the window bar that is being drawn.
local function room_beside(right)
	return vim.fn.winwidth(0) - vim.fn.strdisplaywidth(right) - BAR_PADDING
end

---The window bar of the conversation. Neovim calls it for each redraw.
---@return string
function M.chat_bar()
	local title, usage = state.session.title or "", state.usage
	local meter = usage and usage.label or ""
	local near = usage and (usage.quota ~= "" or usage.threshold > 0 and usage.used > NEAR_THRESHOLD * usage.threshold)
	title = styled.fit(title ~= "" and title or "Baton", room_beside(meter))
	return styled.bar(item(title, "BatonTitle"), item(meter, near and "BatonWarning" or nil))
end

local function who_answers()
	if state.session.readOnly then
		return "Read-only"
	elseif state.nobody_answers() then
		return "No model"
	end
	return styled.dotted(state.session.agent, state.session.model, state.session.mode)
end

local function key_hint()
	local escape = vim.fn.mode() == "i" and "Esc " or "" -- The keys are for Normal mode.
	if state.question then
		for _, option in ipairs(state.question.options) do
			if option.kind == "allow_once" then
				return escape .. styled.local_key(option.key) .. " allows"
			end
		end
		return "Enter reviews"
	elseif M.activity() then
		return escape .. "Esc stops"
	end
	local has_choices = #state.offers > 0 and escape .. styled.local_key(1) .. " chooses"
	local is_new = state.session.title == "" and escape .. "g? help"
	return styled.dotted("Enter sends", has_choices or is_new)
end

---The window bar of the prompt. In a narrow window the later pieces give way.
---@return string
function M.prompt_bar()
	local pieces, activity = {}, M.activity()
	if activity then
		table.insert(pieces, { activity, state.question and "BatonWarning" or "BatonInfo" })
	end
	for _, attachment in ipairs(state.attachments) do
		table.insert(pieces, { "+ " .. attachment.label, "BatonKey" })
	end
	if not state.question then
		table.insert(pieces, { who_answers(), "BatonMuted" })
	end

	local hint, shown = key_hint(), {}
	local room = room_beside(hint)
	for _, piece in ipairs(pieces) do
		if room > 1 then
			table.insert(shown, item(styled.fit(piece[1], room), piece[2]))
		end
		room = room - vim.fn.strdisplaywidth(piece[1]) - 2
	end
	return styled.bar(table.concat(shown, "  "), item(hint, "BatonMuted"))
end

function M.refresh()
	vim.cmd("redrawstatus!")
	M.emit("Status", { state = state.session.state, activity = M.activity(), usage = state.usage })
end

---@param params table
---@param context lsp.HandlerContext
function M.on_progress(params, context)
	vim.lsp.handlers["$/progress"](nil, params, context) -- This adds the title, and tells progress plugins.
	local text = vim.trim(("%s %s"):format(params.value.title or "", params.value.message or ""))
	state.progress[params.token] = params.value.kind ~= "end" and text or nil
	M.refresh()
end

return M
