-- Going back to before an earlier prompt. A dialog shows the server's preview, and nothing changes until `y`.
local ask = require("baton.ask")
local chat = require("baton.chat")
local dialog = require("baton.dialog")
local diff = require("baton.diff")
local input = require("baton.input")
local server = require("baton.server")
local session = require("baton.session")
local styled = require("baton.styled")
local windows = require("baton.windows")

local M = {}

---@class baton.RewindRequest
---@field session string
---@field entry? integer
---@field undo? boolean
---@field files? boolean
---@field conversation? boolean
---@field overwrite? boolean

---@class baton.RewindPreview
---@field text string
---@field plan string
---@field changes {path: string, conflict: string}[] A conflict is empty if there is none.

local PROMPT_WIDTH = 70
local SWITCHES = {
	{ key = "f", field = "files", label = "Put back the files" },
	{ key = "c", field = "conversation", label = "Take back the conversation, and reword the prompt" },
	{ key = "o", field = "overwrite", label = "Overwrite the files that would be kept" },
}

---@param request baton.RewindRequest
---@return baton.RewindPreview
local function preview_of(request)
	return session.call("rewind", vim.tbl_extend("error", request, { preview = true }))
end

---@param request baton.RewindRequest
---@param preview baton.RewindPreview
---@param field string
local function is_on_offer(request, preview, field)
	if field ~= "overwrite" then
		return not request.undo
	end
	return request.overwrite or vim.iter(preview.changes):any(function(change)
		return change.conflict ~= ""
	end)
end

---@param box baton.Dialog
---@param request baton.RewindRequest
---@param preview baton.RewindPreview
local function fill(box, request, preview)
	local lines = {}
	for _, switch in ipairs(SWITCHES) do
		if is_on_offer(request, preview, switch.field) then
			local tick = request[switch.field] and { " [x] ", "BatonOk" } or { " [ ] ", "BatonMuted" }
			table.insert(lines, { { switch.key, "BatonKey" }, tick, { switch.label } })
		end
	end
	if #lines > 0 then
		table.insert(lines, {})
	end
	local keys = { { "y", request.undo and "do it" or "rewind" }, { "q", "cancel" } }
	if #preview.changes > 0 then
		table.insert(keys, 2, { "d", "diff" })
	end
	dialog.fill(box, styled.add(lines, preview.text), styled.hints(unpack(keys)))
end

---@param request baton.RewindRequest
---@param preview baton.RewindPreview
local function show_diff(request, preview)
	local paths = vim.tbl_map(function(change)
		return change.path
	end, preview.changes)
	local path = ask.file(paths)
	local file = session.call("rewindDiff", { entry = request.entry, undo = request.undo, path = path })
	diff.open(file, { old = path .. " now", new = request.undo and "After the undo" or "After the rewind" })
end

---@param request baton.RewindRequest
---@param preview baton.RewindPreview
---@return boolean done If not, the user has been told why.
local function carry_out(request, preview)
	local result, failure =
		server.try("baton/session/rewind", vim.tbl_extend("error", request, { plan = preview.plan }))
	if failure then
		chat.say(failure.message or "The rewind was cut short", "error")
		return false
	end
	session.wait_for_view()
	chat.say(result.text)
	if result.prompt then
		input.restore(result.prompt)
		chat.start_typing()
	end
	return true
end

---@param title string
---@param request baton.RewindRequest
local function confirm(title, request)
	local preview, shown = preview_of(request), vim.deepcopy(request)
	local box = dialog.open(title)
	fill(box, request, preview)
	for _, switch in ipairs(SWITCHES) do
		windows.map(box.buf, "n", switch.key, switch.label, function()
			if not is_on_offer(request, preview, switch.field) then
				return
			end
			request[switch.field] = not request[switch.field]
			if request.files == false and request.conversation == false then -- That would leave nothing to rewind.
				request[switch.field == "files" and "conversation" or "files"] = true
			end
			local asked = vim.deepcopy(request)
			local fresh = preview_of(asked)
			if vim.deep_equal(asked, request) then
				preview, shown = fresh, asked
				fill(box, request, preview)
			end
		end)
	end
	windows.map(box.buf, "n", "d", "show a file's diff", function()
		if #preview.changes > 0 then
			show_diff(request, preview)
		end
	end)
	dialog.on_yes(box, function()
		if not carry_out(shown, preview) then
			confirm(title, shown)
		end
	end)
end

---@param entry integer A prompt's.
function M.to_before(entry)
	confirm("Rewind", { session = session.ensure(), entry = entry, files = true, conversation = true })
end

function M.pick()
	local chosen = ask.select(session.call("prompts").prompts, {
		prompt = "Rewind to before which prompt?",
		none = "There is no prompt to go back to.",
		describe = function(prompt)
			return styled.dotted(
				os.date("%b %d %H:%M", prompt.time) --[[@as string]],
				styled.fit(prompt.text, PROMPT_WIDTH)
			)
		end,
	})
	M.to_before(chosen.entry)
end

function M.undo()
	confirm("Undo", { session = session.ensure(), undo = true })
end

return M
